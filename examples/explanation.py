"""Why the model takes one penguin for a Chinstrap."""

from data import MEASURES, penguins, standardised

from fastsvm import SVC
from fastsvm.explain import shapley_values

X, species = penguins()
X, is_chinstrap = standardised(X), species == "Chinstrap"
model, bird = SVC().fit(X, is_chinstrap), X[is_chinstrap][:1]
print(f"{model.decision_function(X).mean():+.2f}  the mean decision value")
for name, value in zip(MEASURES, shapley_values(model, bird, X)[0], strict=True):
    print(f"{value:+.2f}  {name}")
print(f"{model.decision_function(bird)[0]:+.2f}  this penguin's")

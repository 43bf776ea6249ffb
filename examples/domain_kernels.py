"""Five kernels on counts that describe letters."""

from data import letters

from fastsvm import SVC

X, y = letters()
for kernel, gamma in (("laplacian", 0.05), ("chi2", 0.3), ("cosine", 1), ("tanimoto", 1), ("minmax", 1)):
    model = SVC(kernel=kernel, gamma=gamma, C=100).fit(X[:5000], y[:5000])
    print(f"{kernel:10} {model.score(X[15000:], y[15000:]):.1%} of unseen letters")

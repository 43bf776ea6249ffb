"""On an Arduino's ATmega328P, with 2 KB of RAM and a double of 32 bits, a header links and predicts rightly."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastsvm
from fastsvm import SVC, SVR, LinearSVC, QuantileSVR
from fastsvm._export.c_source import literal
from fastsvm.io import read_table, to_c
from tests.problems import blobs, counts

pytestmark = pytest.mark.skipif(
    not (shutil.which("avr-gcc") and shutil.which("simavr")), reason="needs avr-gcc, simavr"
)

RAM = 2048
COMPILERS = {"C99": ["avr-gcc", "-std=c99", "-pedantic"], "C++": ["avr-g++", "-std=gnu++11", "-x", "c++"]}
STRICT = ["-mmcu=atmega328p", "-Os", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
# What it says goes out of the serial port, in hexadecimal. Sleep without interrupts ends the simulation.
PROGRAM = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
#include <string.h>
#include "model.h"

static void send(char letter) {
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = letter;
}

static void say(const void *bytes, size_t count) {
    send('<');
    for (size_t at = 0; at < count; at++) {
        const unsigned char byte = ((const unsigned char *)bytes)[at];
        send("0123456789abcdef"[byte / 16]);
        send("0123456789abcdef"[byte % 16]);
    }
    send('>');
    send('\\n');
}

static inline void say_text(const char *text) { say(text, strlen(text)); }

int main(void) {
    UCSR0B = 1 << TXEN0;
    STATEMENTS
    cli();
    sleep_mode();
    return 0;
}
"""


def build(model, statements, folder, language="C99"):
    (folder / "model.h").write_text(to_c(model), "ascii")
    (folder / "main.c").write_text(PROGRAM.replace("STATEMENTS", statements), "ascii")
    command = [*COMPILERS[language], *STRICT, "main.c", "-o", "main.elf", "-lm"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(params=COMPILERS)
def simulate(request, tmp_path):
    """Gives the bytes of each thing that the statements say."""

    def simulate(model, statements):
        built = build(model, statements, tmp_path, request.param)
        assert built.returncode == 0, built.stderr
        command = ["simavr", "-m", "atmega328p", "-f", "16000000", "main.elf"]
        said = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True, timeout=60)
        return [bytes.fromhex(digits) for digits in re.findall(r"<([0-9a-f]*)>", said)]

    return simulate


def listed(row):
    return ", ".join("NAN" if np.isnan(value) else repr(float(value)) for value in row)


def for_each(rows, statement):
    return "\n".join(f"{{ const double x[] = {{{listed(row)}}}; {statement} }}" for row in rows)


def filled(function, count):
    return f"double out[MODEL_{count}]; model_{function}(x, out); say(out, sizeof out);"


def numbers(said):
    return np.array([np.frombuffer(each, "<f4") for each in said])


def test_tables_larger_than_the_ram(simulate):
    X, y = blobs(200, 6, 3)
    model = SVC(probability=True, random_state=0).fit(X, np.array(["Zürich", "b", 'a "c"'])[y])
    assert 4 * model.support_vectors_.size > 1.5 * RAM
    rows = X[:6] + 0.1
    labels = "say_text(model_predict(x)); say_text(model_labels[model_class(x)]);"
    said = simulate(model, for_each(rows, labels + filled("probabilities", "CLASSES")))
    assert [each.decode() for each in said[0::3]] == model.predict(rows).tolist()
    assert said[1::3] == said[0::3]
    np.testing.assert_allclose(numbers(said[2::3]), model.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("kernel", ["cosine", "chi2", "poly"])
def test_sparse_tables_and_a_row_of_zeros(kernel, simulate):
    X, y = counts(150, density=0.3)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(sparse.csr_array(X), y)
    said = simulate(model, for_each(X[:3], filled("scores", "SCORES")))
    np.testing.assert_allclose(numbers(said), model.decision_function(X[:3]), atol=1e-4)


def test_quantiles_and_a_row_with_nan(simulate):
    X, _ = blobs(100, 3)
    model = QuantileSVR(quantile=[0.9, 0.1, 0.5]).fit(X, X[:, 0] ** 2)
    said = simulate(model, for_each([*X[:3], [0, np.nan, 0]], filled("predict", "PROBLEMS")))
    np.testing.assert_allclose(numbers(said), [*model.predict(X[:3]), [np.nan] * 3], atol=1e-4)


def test_labels_larger_than_the_ram(simulate):
    X, y = blobs(150, 4, 30, spread=0.05)
    model = LinearSVC().fit(X, np.array([f"{k:03} " * 25 for k in range(30)])[y])
    said = simulate(model, for_each(X[:4], "say_text(model_predict(x));"))
    assert [each.decode() for each in said] == model.predict(X[:4]).tolist()


def test_names_and_categories_larger_than_the_ram(run, simulate):
    X, y = blobs(200, 2)
    towns = np.array([f"Zürich {k} " + "-" * 60 + "x" for k in range(40)])
    frame = pd.DataFrame({"size": X[:, 0], "town": towns[np.arange(200) % 40], "kind": y})
    frame.to_csv("train.csv", index=False)
    run("train -q --solver linear --scale train.csv model.fsvm")
    model = fastsvm.load("model.fsvm")
    table = read_table("train.csv", like=model)
    statements = f"""
        const double cells[] = {{{listed([X[7, 0], 0])}}};
        const char *const texts[] = {{NULL, {literal(towns[7])}}};
        double x[MODEL_FEATURES];
        model_encode(cells, texts, x);
        say_text(model_feature_name(40));
        say_text(model_column_name(1));
        {filled("scores", "SCORES")}"""
    feature, column, score = simulate(model, statements)
    assert (feature.decode(), column) == (table.feature_names[40], b"town")
    np.testing.assert_allclose(numbers([score])[0], model.decision_function(table.X[7:8]), atol=1e-4)


def test_a_model_that_the_chip_would_get_wrong_does_not_compile(tmp_path):
    X, y = blobs(60, 2)
    wide = blobs(200, 100)[0]
    for model, complaint in (
        (SVC(gamma=1).fit(X + 1.7e9, y), "features of model need a double of 64 bits"),
        (SVC().fit(X, 20240201 + y), "labels of model need a double of 64 bits"),
        (SVR(epsilon=0).fit(wide, wide[:, 0]), "64 KB of flash"),
    ):
        assert complaint in build(model, 'say_text("");', tmp_path).stderr

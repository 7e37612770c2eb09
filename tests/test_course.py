"""The course: each check accepts its solution and explains a mistake, and outputs are clean."""

import ast
import importlib
import json
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted(path.stem for path in FOLDER.glob("*.ipynb"))

# The exercise, a piece of its solution, what a student might write there, and part of the reply.
MISTAKES = [
    ("path_slope", " * 2 * x", "", "slope of tanh alone"),
    ("path_slope", "tanh(x**2)", "tanh(x)", "at its own input"),
    ("two_paths", " + np.exp(x) * np.cos(x)", "", "Add the one through sin"),
    ("descend", "w.zero_grad()", "pass", "Call zero_grad()"),
    ("descend", "-=", "+=", "uphill"),
    ("hidden_deltas", "W.T", "W", "needs the transpose"),
    ("hidden_deltas", "z**2", "np.tanh(z) ** 2", "already tanh"),
    ("weight_gradient", "deltas.T @ inputs", "inputs.T @ deltas", "That is the transpose"),
    ("central_difference", "(2 * step)", "step", "two steps apart"),
    ("central_difference", "E(w - d)) / (2 * step)", "E(w)) / step", "one-sided"),
    ("largest_rate", ".max()", ".min()", "steepest direction"),
    ("newton_step", "w - np", "w + np", "Subtract the step"),
    ("penalised_hessian", " * np.eye(len(w))", "", "only to the diagonal"),
    ("decayed_weights", "+ decay", "+ decay / 2", "the half goes"),
    ("best_step", ">= patience", "> patience", "one step too long"),
    ("best_step", "return best", "return np.argmin(errors)", "would have stopped"),
    ("feature_map", "* kernel", "* kernel[::-1, ::-1]", "does not flip"),
    ("max_pool", ".max(", ".mean(", "mean of each block"),
    ("max_pool", "width // size, size).max(axis=(1, 3))", "-1).max(axis=1)", "should have (1, 3)"),
    ("count_weights", " + 1", "", "also has a bias"),
    ("predictive_std", "1 / beta + ", "", "has noise too"),
    ("predictive_std", "np.linalg.solve(A, g)", "A @ g", "A is a precision"),
    ("coverage", "abs(t - mean)", "t - mean", "two ends"),
    ("well_determined", "(eigenvalues /", "(alpha /", "the prior determines"),
    ("softplus_rule", "g * np", "np", "multiplies it by g"),
    ("softplus_rule", "np.exp(x - out)", "np.exp(x) / (1 + np.exp(x))", "overflowed"),
    ("cumsum_rule", "(g[::-1])[::-1]", "(g)", "from the far end"),
    ("exposing_point", "7.0", "-1.0", "both 0"),
    ("exposing_point", "7.0", "0.0", "corner"),
    ("sensitivity", "ag.grad(left)", "left", "y(2) itself"),
    ("sensitivity", "[-1, 0]", "[0, 0]", "time 0"),
    ("standard_errors", "np.linalg.inv", "1 / ", "Invert the whole matrix"),
    ("error_of", "g @ covariance @ g", "g**2 @ np.diag(covariance)", "left out the correlation"),
    ("divide", "-a.value", "a.value", "check the sign"),
    ("forward_slope", "in root.operands", "in dict(root.operands).items()", "used twice"),
    ("matmul_shares", "A.T @ g", "g @ A.T", "on the side where"),
    ("unbroadcast", "share.sum(", "share.mean(", "You took a mean"),
    ("unbroadcast", ", keepdims=True", "", "and keep it"),
    ("softmax", " - scores.max(axis=1, keepdims=True)", "", "overflows"),
    ("softmax", "sum(axis=1, keepdims=True)", "sum(axis=1)[0]", "each row's sum"),
    ("moderated", "np.sqrt", "", "square root"),
    ("decide", "argmin(p @ costs", "argmax(p", "likeliest class"),
    ("decide", "@ costs", "@ costs.T", "rows of costs are the truth"),
    ("mixture_loss", "np.log(proportions @ each)", "proportions @ np.log(each)", "first"),
    ("mixture_std", " + (means - overall) ** 2", "", "means differ too"),
    ("likeliest_branch", "return ", "return (proportions * means).sum(1)  # ", "conditional mean"),
    (
        "pair_table",
        "np.add.at(counts, (ids[:-1], ids[1:]), 1)",
        "counts[ids[:-1], ids[1:]] += 1",
        "count again",
    ),
    ("cross_entropy", "np.arange(len(targets))", ":", "every row with every target"),
    ("elasticities", " * p / value", "", "That is the gradient"),
    ("planned_errors", "noise * ", "", "in proportion to the noise"),
    ("tempered", "(1 / temperature)", "temperature", "low one should sharpen"),
]

# Wrong answers that give the right numbers on some inputs: the exercise, and the two pieces.
NEAR_MISSES = [
    ("central_difference", "(E(w + d) - E(w - d))", "(E(w.__iadd__(d)) - E(w.__isub__(2 * d)))"),
    ("central_difference", "(2 * step)", "0.2"),
    ("coverage", "1.96 * std", "1.96 * std**2"),
    ("coverage", "1.96", "2"),
    ("coverage", "1.96 * std", "1.96 * std.mean()"),
    ("descend", "f(w)", "((w - 3) ** 2)"),
    ("descend", "range(steps)", "range(max(steps, 1))"),
    ("penalised_hessian", "hessian(E)(w)", "hessian(E)(0 * w)"),
    ("penalised_hessian", "len(w)", "2"),
    ("largest_rate", "np.linalg.eigvalsh(H).max()", "np.linalg.eigvalsh(H)[1]"),
    ("decayed_weights", "X.shape[1]", "len(X) - 1"),
    ("best_step", "error < errors[best]", "error <= errors[best]"),
    ("max_pool", "image.reshape", "abs(image).reshape"),
    ("standard_errors", "hessian(nll)(p)", "hessian(nll)(0 * p)"),
    ("error_of", "ag.grad(f)(p)", "p[::-1]"),
    ("well_determined", "alpha +", "2 +"),
    ("predictive_std", "1 / beta", "beta**-0.5 / 2"),
    ("softplus_rule", "g * np", "abs(g) * np"),
    ("cumsum_rule", "np.cumsum(g[::-1])[::-1]", "x * np.cumsum(g[::-1])[::-1]"),
    ("forward_slope", "root is x", "root.value == x.value"),
    ("divide", "-a.value / b.value**2", "-a.value / b.value / abs(b.value) - (a.value == 0)"),
    ("unbroadcast", "tuple(range(share.ndim - len(shape)))", "(0, 1)[: 2 - len(shape)]"),
    ("softmax", "scores.max(axis=1, keepdims=True)", "scores[:, :1]"),
    ("pair_table", "(size, size)", "(ids.max() + 1,) * 2"),
    ("likeliest_branch", "np.arange(len(means))", "[0, 1]"),
    ("cross_entropy", "-np.mean(", "-0.5 * np.sum("),
]


def cells_of(lesson):
    return json.loads((FOLDER / f"{lesson}.ipynb").read_text(encoding="utf-8"))["cells"]


def exercises_of(lesson):
    """The source of each cell that ends by checking a function, by that function's name."""
    sources = ["".join(cell["source"]) for cell in cells_of(lesson) if cell["cell_type"] == "code"]
    return {m[1]: source for source in sources if (m := re.search(r"\ncheck\((\w+)\)$", source))}


LESSON_OF = {name: lesson for lesson in LESSONS for name in exercises_of(lesson)}


def solution(name, old="", new=""):
    """The solution's function, with `old` replaced by `new` in it."""
    source = (FOLDER / "solutions" / f"{LESSON_OF[name]}.py").read_text(encoding="utf-8")
    (node,) = [x for x in ast.parse(source).body if getattr(x, "name", None) == name]
    own, namespace = ast.get_source_segment(source, node), {}
    assert old in own
    exec(source.replace(own, own.replace(old, new)), namespace)
    return namespace[name]


@pytest.fixture
def checks(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("checks")


@pytest.fixture
def reply(checks, capsys):
    def printed(answer):
        checks.check(answer)
        return capsys.readouterr().out

    return printed


def test_every_check_has_an_exercise_and_a_mistake(checks):
    assert set(checks.CHECKS) == set(LESSON_OF) == {name for name, *_ in MISTAKES}


@pytest.mark.parametrize("name", LESSON_OF)
def test_the_solution_is_accepted(name, reply):
    assert reply(solution(name)) == f"✓ {name} is right.\n"


@pytest.mark.parametrize(("name", "old", "new", "explanation"), MISTAKES)
def test_a_mistake_is_explained(name, old, new, explanation, reply):
    said = reply(solution(name, old, new))
    assert said.startswith("✗") and explanation in said


@pytest.mark.parametrize(("name", "old", "new"), NEAR_MISSES)
def test_an_answer_that_is_only_sometimes_right_is_refused(name, old, new, reply):
    assert reply(solution(name, old, new)).startswith("✗")


@pytest.mark.parametrize("name", LESSON_OF)
def test_an_unanswered_exercise_says_so_and_goes_on(name, checks, capsys):
    exec(exercises_of(LESSON_OF[name])[name], {"check": checks.check})
    assert f"{name} is not answered yet" in capsys.readouterr().out


@pytest.mark.parametrize("name", LESSON_OF)
@pytest.mark.parametrize("result", [None, "text", [], [[1], [2, 3]], float("nan"), -12345, len])
def test_nonsense_is_refused_without_raising(name, result, reply):
    def answer(*args):
        return result

    answer.__name__ = name
    assert reply(answer).startswith("✗")


def test_an_exception_is_reported_with_its_line(reply):
    def path_slope(x):
        return x / 0

    said = reply(path_slope)
    assert "path_slope(0.7) raised ZeroDivisionError" in said and "return x / 0" in said


def test_an_answer_may_write_into_its_arguments(reply):
    answer = solution("mixture_std", "    return", "    means -= overall; overall = 0\n    return")
    assert reply(answer).startswith("✓")
    assert reply(solution("mixture_loss")).startswith("✓")


def test_only_an_exercise_can_be_checked(reply):
    assert "function itself" in reply(0.5)


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_is_listed_and_ends_with_exercises(lesson):
    exercises = list(exercises_of(lesson).values())
    assert 2 <= len(exercises) <= 4
    assert "".join(cells_of(lesson)[-1]["source"]) == exercises[-1]
    assert f"({lesson}.ipynb)" in (FOLDER / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("lesson", LESSONS)
def test_links_lead_to_files(lesson):
    prose = [cell["source"] for cell in cells_of(lesson) if cell["cell_type"] == "markdown"]
    links = re.findall(r"\]\(([^)#]+)", "".join(map("".join, prose)))
    assert links and not [link for link in links if not (FOLDER / link).exists()]


@pytest.mark.parametrize("lesson", LESSONS)
def test_stored_outputs_are_from_one_clean_run(lesson):
    code = [cell for cell in cells_of(lesson) if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell["outputs"]):
        assert output["output_type"] != "error" and output.get("name") != "stderr"
        text = "".join(output.get("text") or output["data"]["text/plain"])
        assert not re.search(r"Fontconfig|0x[0-9a-f]{6}|/(tmp|home|usr|Users)/|ipykernel", text)

"""One object of each public kind, and what can be asked of it.

Pickles name the functions here, so they must keep their names and their meaning.
"""

import warnings

import numpy as np

import autograd_lite as ag
from autograd_lite import bayes, nn, testing, viz
from autograd_lite.sklearn import BayesianMLPClassifier, BayesianMLPRegressor

X = np.cos(np.arange(48.0).reshape(24, 2) ** 2)
T = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * np.sin(np.arange(24.0) ** 3)
TIME = np.linspace(0, 4, 24)
LONG = np.linspace(0.1, 20, 80)
DECAYED = 3 * np.exp(-0.7 * TIME) + 0.05 * X[:, 0]


class Measured(ag.Value):
    """A user's subclass, which may have attributes."""


def decay(x, w):
    return w[0] * np.exp(-w[1] * x)


def redundant(x, w):
    return (w[0] + w[1]) * np.exp(-0.7 * x)


def bowl(w):
    return np.sum(w**4) + w[0] * w[1]


def swish(a):
    return a * ag.sigmoid(a)


def nodes():
    value, untouched = ag.Value(2.0, label="a"), ag.Value(-1.5)
    tensor, single = ag.Tensor(X[:2], label="W"), ag.Tensor(np.float32([1, 2]), label="f")
    (value**3 + np.sum(tensor**2) + np.sum(single**2)).backward()
    annotated = Measured(1.0)
    annotated.unit = "metres"
    return {
        "value": value,
        "value_without_gradient": untouched,
        "value_with_attribute": annotated,
        "tensor": tensor,
        "tensor_float32": single,
    }


def models():
    scaled = nn.MLP([2, 3, 1], seed=1)
    nn.standardise(scaled, 5 * X + 100, T)
    scaled.columns = ("dose", "age")
    nn.error(scaled, 5 * X + 100, T)().backward()
    mask = [[1, 0], [1, 1], [0, 1]]
    image = [nn.Conv2D(2, 2, activation="relu", padding=1), nn.Pool2D(2), nn.Dense(3)]
    return {
        "mlp": nn.MLP([2, 3, 1], seed=0),
        "mlp_scaled": scaled,
        "mlp_sparse": nn.MLP(
            [2, 3, 2], activation=[["tanh", "relu", "softplus"]], skip=True, masks=[mask, None]
        ),
        "mlp_sigmoid": nn.MLP([2, 3, 1], output="sigmoid", bias=False, seed=2),
        "mlp_sigmoid_squares": nn.MLP([2, 1], output="sigmoid", loss="sum_of_squares", seed=3),
        "mlp_softmax": nn.MLP([2, 3, 3], output="softmax", seed=4),
        "mlp_own_activation": nn.MLP([2, 2, 1], activation=swish, seed=5),
        "network": nn.Network((3, 3), image, output="softmax", seed=6),
        "law": nn.Model(decay, [3.0, 0.7]),
    }


def optimisers():
    made = {
        "adam": nn.Adam([ag.Tensor([1.0, 2.0]), ag.Value(3.0)], learning_rate=0.1),
        "descent": nn.GradientDescent([ag.Tensor([1.0, 2.0])], learning_rate=0.1, momentum=0.5),
    }
    for optimiser in 3 * list(made.values()):
        step(optimiser)
    return made


def step(optimiser):
    optimiser.zero_grad()
    sum(np.sum(p**2) for p in optimiser.parameters).backward()
    optimiser.step()


def posteriors():
    law, sigma = nn.Model(decay, [3.0, 0.7]), np.full(24, 0.05)
    nn.fit(law, TIME, DECAYED)
    with warnings.catch_warnings(action="ignore"):
        flat = bayes.laplace(nn.Model(redundant, [1.0, 2.0]), TIME, DECAYED, 0)
    return {
        "posterior": bayes.fit(nn.MLP([2, 2, 1], seed=0), X, T),
        "posterior_ard": bayes.fit(nn.MLP([2, 2], seed=0), X, np.c_[T, T**2], prior="ard"),
        "posterior_law": bayes.laplace(law, TIME, DECAYED, 0),
        "posterior_sigma": bayes.laplace(law, TIME, DECAYED, 1e-3, 1, sigma=sigma),
        "posterior_flat": flat,
        "posterior_uneven": bayes.fit(nn.MLP([1, 1], seed=0), LONG, LONG * (2 + np.sin(LONG**3))),
    }


def specimens():
    """Every object, by name."""
    net, found = nn.MLP([2, 2, 1], seed=0), posteriors()
    trained = nn.fit(net, X[:16], T[:16], validation=(X[16:], T[16:]), patience=3)
    picture = ag.draw(ag.Value(1.0, label="a") * 2)
    others = {
        "compiled": ag.compile(bowl),
        "gradient_function": ag.grad(bowl),
        "regressor": BayesianMLPRegressor((2,), random_state=0).fit(X, T),
        "classifier": BayesianMLPClassifier((2,), random_state=0).fit(X, T > 0),
        "compiled_network": ag.compile(nn.MLP([2, 1], seed=0)),
        "dense": nn.Dense(3, activation="tanh", mask=np.ones((3, 9))),
        "conv": nn.Conv2D(2, 2, stride=1, bias=False),
        "pool": nn.Pool2D(2, kind="mean"),
        "scalar_neuron": nn.scalar.Neuron(2),
        "scalar_layer": nn.scalar.Layer(2, 2, activation="tanh"),
        "scalar_mlp": nn.scalar.MLP(2, [3, 1]),
        "fit_result": trained,
        "history": trained.history,
        "signals": nn.backprop(net, X[:3], T[:3]),
        "quadratic_model": nn.quadratic_model(bowl, [0.5, -0.5]),
        "prediction": found["posterior_law"].predict(TIME[:3]),
        "check_result": testing.check_grads(bowl, np.array([1.0, 2.0])),
        "gradient_error": testing.GradientError("Wrong.", "sin"),
        "convergence_warning": nn.ConvergenceWarning("Not there."),
        "picture": picture,
        "steps": viz.steps(ag.Value(1.0, label="a") * 2),
        "functions": [ag.relu, ag.sigmoid, ag.softplus, ag.softmax, nn.sum_of_squares],
        "entry_points": [getattr(m, name) for m in (ag, nn, bayes) for name in _callables(m)],
    }
    return nodes() | models() | optimisers() | found | others


def _callables(module):
    return [name for name in module.__all__ if callable(getattr(module, name))]


def _fields(thing, names):
    return {name: getattr(thing, name) for name in names.split()}


def _inputs(model):
    return TIME if model.input_shape is None else np.resize(X, (24, model.sizes[0]))


def observe(thing):
    """What a user can read from an object or do with it, as numbers, text, lists and dicts."""
    kind = type(thing).__name__
    if kind in ("Value", "Tensor", "Measured"):
        seen = _fields(thing, "data grad label op shape") | {"dtype": str(thing.dtype)}
        seen = plain(seen | {"unit": getattr(thing, "unit", None)})
        np.sum(thing * thing).backward()
        return seen | {"grad after another pass": thing.grad}
    if kind == "Compiled":
        point = np.array([[1.0, 2.0], [3.0, 4.0]])
        with ag.no_grad():
            return {"slope": ag.grad(lambda x: np.sum(thing(x)))(point)}
    if kind == "Transformed":
        return thing(np.array([1.0, 2.0]))
    if kind == "BayesianMLPRegressor":
        return [repr(thing), thing.predict(X[:3], return_std=True)]
    if kind == "BayesianMLPClassifier":
        return [repr(thing), thing.classes_, thing.predict_proba(X[:3])]
    if isinstance(thing, nn.Model):
        x = _inputs(thing)
        t = thing.predict(x)[::-1]
        seen = _fields(thing, "weights size output loss columns input_scaling output_scaling")
        return seen | {
            "grads": [p.grad for p in thing.parameters()],
            "labels": [p.label for p in thing.parameters()],
            "predictions": t[:4],
            "gradient": ag.grad(nn.error(thing, x, t))(thing.weights),
        }
    if kind in ("Dense", "Conv2D", "Pool2D"):
        return [repr(thing), nn.Network((3, 3), [thing, nn.Dense(1)]).sizes]
    if isinstance(thing, nn.scalar.Module):
        total = np.sum(thing([0.5, -1.0]))
        total.backward()
        return [repr(thing), total.data, [(p.data, p.grad) for p in thing.parameters()]]
    if kind in ("Adam", "GradientDescent"):
        step(thing)
        return [thing.learning_rate, [p.data for p in thing.parameters]]
    if kind == "Posterior":
        seen = _fields(thing, "weights alpha beta gamma log_evidence precision stderr warnings")
        assert "parameters" in thing.summary()
        return seen | {
            "model": observe(thing.model),
            "relevance": getattr(thing, "relevance", None),
            "prediction": observe(thing.predict(_inputs(thing.model)[:3], sigma=0.5)),
        }
    if kind == "Prediction":
        seen = _fields(thing, "mean std noise_std model_std")
        return seen | {"interval": thing.interval(0.9), "log_prob": thing.log_prob(thing.mean + 1)}
    if kind == "FitResult":
        seen = _fields(thing, "weights error beta converged message method scores")
        return seen | {"history": observe(thing.history)}
    if kind == "History":
        return _fields(thing, "error objective validation best_step path path_steps")
    if kind == "Signals":
        return _fields(thing, "a z delta")
    if kind == "QuadraticModel":
        return _fields(thing, "point hessian eigenvalues kind") | {"at": thing([1.0, 2.0])}
    if kind == "CheckResult":
        return _fields(thing, "order modes inconclusive")
    if kind == "Picture":
        return thing.source
    if kind == "Steps":
        return len(thing)
    if isinstance(thing, Exception):
        return [kind, str(thing), getattr(thing, "operation", None)]
    if isinstance(thing, list):
        return [observe(item) for item in thing]
    public = [getattr(m, thing.__name__, None) for m in (ag, nn, bayes)]
    return [thing.__name__, any(thing is known for known in public)]


def plain(seen):
    """The same, in JSON's types."""
    if isinstance(seen, dict):
        return {name: plain(item) for name, item in seen.items()}
    if isinstance(seen, list | tuple):
        return [plain(item) for item in seen]
    return seen.tolist() if isinstance(seen, np.ndarray | np.generic) else seen

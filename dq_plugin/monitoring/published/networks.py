"""Train the LSTM and the GRU with JAX. Only training imports this file.

Both cells keep ONNX's own weight layout and gate order, so export is a copy.
"""

from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

Cell = Literal["LSTM", "GRU"]
Weights = dict[str, Any]

HIDDEN = 16
BATCH = 128
ROUNDS = 12
STEPS_PER_ROUND = 25
HELD_OUT = 1024
FEWEST_ROWS = 100

_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-2, weight_decay=0.05))


def train(cell: Cell, windows: NDArray[np.float32], targets: NDArray[np.float32], seed: int) -> Weights:
    """Fit a network to [rows, steps, channels] windows, and keep the round that does best on held-out rows.

    The number of steps is fixed, so many series cost no more than one. An untrained network forecasts no
    change, which is what a history too short to learn from ends up with.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(targets))
    held, taught = np.split(order, [len(order) // 4])
    held = np.resize(held, HELD_OUT)
    weights = _initial(cell, windows.shape[2], rng)
    state = _OPTIMISER.init(weights)
    best, lowest = weights, _loss(cell, weights, windows[held], targets[held])
    for _ in range(ROUNDS if len(targets) >= FEWEST_ROWS else 0):
        for rows in rng.choice(taught, (STEPS_PER_ROUND, BATCH)):
            weights, state = _step(cell, weights, state, windows[rows], targets[rows])
        if (loss := _loss(cell, weights, windows[held], targets[held])) < lowest:
            best, lowest = weights, loss
    return {name: np.asarray(value) for name, value in best.items()}


def forecast(cell: Cell, weights: Weights, windows: Any) -> Any:
    """The network's forecast for each window."""

    def advance(state: tuple[Any, Any], given: Any) -> tuple[tuple[Any, Any], None]:
        hidden, memory = state
        carried = hidden @ weights["R"].T
        if cell == "LSTM":
            write, show, keep, new = jnp.split(given + carried, 4, axis=1)
            memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(write) * jnp.tanh(new)
            return (jax.nn.sigmoid(show) * jnp.tanh(memory), memory), None
        keep, reset = jnp.split(jax.nn.sigmoid((given + carried)[:, : 2 * HIDDEN]), 2, axis=1)
        new = jnp.tanh(given[:, 2 * HIDDEN :] + reset * carried[:, 2 * HIDDEN :])
        return (keep * hidden + (1 - keep) * new, memory), None

    zeros = jnp.zeros((len(windows), HIDDEN))
    given = jnp.swapaxes(windows, 0, 1) @ weights["W"].T + weights["B"]
    (hidden, _), _ = jax.lax.scan(advance, (zeros, zeros), given)
    return hidden @ weights["head"]


def _initial(cell: Cell, channels: int, rng: np.random.Generator) -> Weights:
    gates = HIDDEN * (4 if cell == "LSTM" else 3)
    weights = {
        "W": rng.normal(0, 0.3, (gates, channels)),
        "R": rng.normal(0, 0.15, (gates, HIDDEN)),
        "B": np.zeros(gates),
        "head": np.zeros(HIDDEN),
    }
    return {name: value.astype(np.float32) for name, value in weights.items()}


@partial(jax.jit, static_argnums=0)
def _loss(cell: Cell, weights: Weights, windows: Any, targets: Any) -> Any:
    # Training data hold unlabelled incidents, which a squared error would chase.
    return optax.huber_loss(forecast(cell, weights, windows), targets).mean()


@partial(jax.jit, static_argnums=0)
def _step(cell: Cell, weights: Weights, state: Any, windows: Any, targets: Any) -> tuple[Weights, Any]:
    gradient = jax.grad(_loss, argnums=1)(cell, weights, windows, targets)
    updates, state = _OPTIMISER.update(gradient, state, weights)
    return optax.apply_updates(weights, updates), state

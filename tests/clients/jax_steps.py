"""usage: jax_steps.py STEP_COUNT

Runs a function that XLA compiles into several fused kernels, STEP_COUNT times with no wait.
"""

import sys

import jax
import jax.numpy as jnp


@jax.jit
def normalize_repeatedly(values: jax.Array) -> jax.Array:
    for axis in [0, 1] * 3:
        values = jax.nn.gelu(jax.nn.standardize(values, axis=axis))
    return values


def main() -> None:
    values = jnp.zeros((128, 128), device=jax.devices("rocm")[0])
    for _ in range(int(sys.argv[1])):
        values = normalize_repeatedly(values)
    values.block_until_ready()


if __name__ == "__main__":
    main()

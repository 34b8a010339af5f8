"""The one codec for results, inputs, messages and callables."""

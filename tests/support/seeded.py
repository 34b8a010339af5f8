"""Settings for property tests: the same few examples every time, or many with FUZZ_EXAMPLES=20000."""

import os

from hypothesis import HealthCheck, settings


def seeded(examples):
    return settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=int(os.environ.get("FUZZ_EXAMPLES", examples)),
        suppress_health_check=list(HealthCheck),
    )

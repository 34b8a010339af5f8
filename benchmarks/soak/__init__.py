"""A long run under load and random faults, which checks that nothing is lost and nothing grows."""

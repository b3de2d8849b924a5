"""For the few tests that must plant or hold something below the public interface."""


def scope_of(memory):
    return memory._backend.scope

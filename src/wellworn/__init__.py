"""Memory for AI agents that learns from what worked.

Each name loads on first use, so importing the package is quick and has no side effects.
"""

TYPE_CHECKING = False  # Importing `typing` would slow every hook.

__version__ = "0.2.0"

_MODULES = {
    "admin.backups": ["BackupReport", "backup", "restore"],
    "admin.embedders": ["calibrate", "reindex"],
    "admin.remasking": ["remask"],
    "api.agents": ["AgentSummary", "Goal", "Insight", "Route"],
    "api.results": [
        "Answer",
        "Change",
        "Context",
        "Entry",
        "Erasure",
        "Feedback",
        "Item",
        "Receipt",
        "SleepReport",
        "Stats",
        "SyncReport",
    ],
    "async_memory": ["AsyncAgent", "AsyncMemory"],
    "attempt": ["Attempt"],
    "directory.memory_directory": ["MemoryDirectory"],
    "errors": [
        "Conflict",
        "EmbedderMismatch",
        "InvalidInput",
        "ModelError",
        "NotFound",
        "StoreBusy",
        "StoreError",
        "WellwornError",
    ],
    "memory": ["Agent", "Memory"],
    "models.minilm": ["MiniLM"],
    "models.providers": ["AnthropicModel", "OpenAIModel"],
    "models.remote_embedder": ["OpenAIEmbedder"],
    "models.protocols": ["Completion", "Embedder", "LanguageModel", "Prompt"],
    "records": [
        "Check",
        "Episode",
        "Fact",
        "Lift",
        "Message",
        "Note",
        "Record",
        "Reflection",
        "Skill",
        "SkillStep",
        "Slot",
        "Step",
        "StoredMessage",
    ],
    "settings": ["Settings"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if TYPE_CHECKING:
    from wellworn import types as types
    from wellworn.admin.backups import BackupReport, backup, restore
    from wellworn.admin.embedders import calibrate, reindex
    from wellworn.admin.remasking import remask
    from wellworn.api.agents import AgentSummary, Goal, Insight, Route
    from wellworn.api.results import (
        Answer,
        Change,
        Context,
        Entry,
        Erasure,
        Feedback,
        Item,
        Receipt,
        SleepReport,
        Stats,
        SyncReport,
    )
    from wellworn.async_memory import AsyncAgent, AsyncMemory
    from wellworn.attempt import Attempt
    from wellworn.directory.memory_directory import MemoryDirectory
    from wellworn.errors import (
        Conflict,
        EmbedderMismatch,
        InvalidInput,
        ModelError,
        NotFound,
        StoreBusy,
        StoreError,
        WellwornError,
    )
    from wellworn.memory import Agent, Memory
    from wellworn.models.minilm import MiniLM
    from wellworn.models.protocols import Completion, Embedder, LanguageModel, Prompt
    from wellworn.models.providers import AnthropicModel, OpenAIModel
    from wellworn.models.remote_embedder import OpenAIEmbedder
    from wellworn.records import (
        Check,
        Episode,
        Fact,
        Lift,
        Message,
        Note,
        Record,
        Reflection,
        Skill,
        SkillStep,
        Slot,
        Step,
        StoredMessage,
    )
    from wellworn.settings import Settings
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "types":
            return import_module("wellworn.types")
        if name not in _HOMES:
            raise AttributeError(f"module 'wellworn' has no attribute {name!r}")
        return getattr(import_module(f"wellworn.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__all__ = [
    "Agent",
    "AgentSummary",
    "Answer",
    "AnthropicModel",
    "AsyncAgent",
    "AsyncMemory",
    "Attempt",
    "BackupReport",
    "Change",
    "Check",
    "Completion",
    "Conflict",
    "Context",
    "Embedder",
    "EmbedderMismatch",
    "Entry",
    "Episode",
    "Erasure",
    "Fact",
    "Feedback",
    "Goal",
    "Insight",
    "InvalidInput",
    "Item",
    "LanguageModel",
    "Lift",
    "Memory",
    "MemoryDirectory",
    "Message",
    "MiniLM",
    "ModelError",
    "NotFound",
    "Note",
    "OpenAIEmbedder",
    "OpenAIModel",
    "Prompt",
    "Receipt",
    "Record",
    "Reflection",
    "Route",
    "Settings",
    "Skill",
    "SkillStep",
    "SleepReport",
    "Slot",
    "Stats",
    "Step",
    "StoreBusy",
    "StoreError",
    "StoredMessage",
    "SyncReport",
    "WellwornError",
    "backup",
    "calibrate",
    "reindex",
    "remask",
    "restore",
]

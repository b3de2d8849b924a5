from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Language models and background work."""

    # Seconds to wait for one reply.
    llm_timeout: float = 120.0
    # The longest reply, a reasoning model's hidden tokens included.
    llm_max_tokens: int = 4096
    # Whether a configured model writes facts from new messages and episodes.
    enrich: bool = True
    # Messages shown to the model in one call.
    enrich_batch: int = 8
    # Whether a thread of this process works through queued jobs; None means "if there is a model".
    background: bool | None = None
    # Tries before a job is set aside as failed.
    job_attempts: int = 5
    # Seconds before a job's second try; each later wait is four times the last.
    job_retry_delay: float = 15.0
    # Seconds of silence after which another worker takes a job over.
    job_lease: float = 60.0

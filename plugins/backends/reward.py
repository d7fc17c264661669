"""A reward model on transformers: `reward/OWNER/NAME` or `reward/PATH`."""

from judgebench_plugins.backends.hf import Answerer, TransformersBackend


class RewardBackend(TransformersBackend):
    """Its reply is the number that the model's scalar head gives to the conversation."""

    writes = False
    scores = True
    _kind = "reward"

    def __init__(
        self,
        model: str,
        revision: str = "main",
        device: str = "auto",
        dtype: str = "auto",
        batch_size: int = 8,
    ) -> None:
        super().__init__(model, revision, device, dtype, batch_size)
        # Raised when a conversation gets other tokens or is refused, so that old scores go unused.
        self.identity += " input 2"

    def _load(self) -> Answerer:
        from judgebench_plugins.backends.reward_model import RewardModel

        return RewardModel(*self._settings)

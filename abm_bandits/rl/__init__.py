"""A scenario as a Gymnasium environment. It needs the extra `rl`."""

from abm_bandits.core.extras import require_extra

require_extra("rl", "abm_bandits.rl", ["gymnasium"])

from abm_bandits.rl.environment import make_env  # noqa: E402

__all__ = ["make_env"]

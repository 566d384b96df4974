"""The offline functions, for logs whose rewards lie in [0, 1]."""

from functools import partial

import ucrlopt as uo

SEEN = {"states": "seen", "actions": "seen"}


gain_interval = partial(uo.gain_interval, reward_range=(0, 1))


safe_policy = partial(uo.safe_policy, reward_range=(0, 1))

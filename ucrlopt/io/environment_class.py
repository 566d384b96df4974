"""The class behind `to_gymnasium`, in a file of its own because defining it imports Gymnasium."""

from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from .._util.errors import InputError
from ..mdp.model import MDP


class Environment(gymnasium.Env[Any, Any]):
    """Samples a model's transitions and rewards."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self._state: int | None = None
        self.observation_space = gymnasium.spaces.Discrete(mdp.n_states)
        self.action_space = gymnasium.spaces.Discrete(mdp.n_actions)
        self.spec = EnvSpec("ucrlopt/MDP-v0", f"{__name__}:Environment", kwargs={"mdp": mdp})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = int(self.np_random.choice(self.mdp.n_states, p=self.mdp.start))
        return self._state, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, (low, high) = self.mdp, self.mdp.reward_range
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if not self.action_space.contains(action):
            raise InputError(f"action must be an integer from 0 to {mdp.n_actions - 1}, not {action!r}")
        row, reward = self._state * mdp.n_actions + int(action), low
        first, end = mdp.transitions.indptr[row : row + 2]
        if first < end:
            entry = first + mdp.transitions.data[first : end - 1].cumsum().searchsorted(
                self.np_random.random()
            )
            self._state, reward = int(mdp.transitions.indices[entry]), float(mdp.transition_rewards[entry])
            if mdp.reward_distribution == "bernoulli":
                reward = high if self.np_random.random() < (reward - low) / (high - low) else low
        return self._state, reward, False, False, self._info()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.mdp.available[self._state].astype("int8")}

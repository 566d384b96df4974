import numpy as np

import ucrlopt as uo
from tests.experiments.support import write_user_code

SMALL = {"horizon": 2000, "runs": 3}


def regrets(study, agent, model=None):
    return [run.regret for run in study.runs(agent, model=model)]


def test_unnamed_agents_and_models_do_not_collide():
    def agent(radius):
        return uo.OptimisticAgent(lambda counts, delta: uo.L1Ball(counts / counts.sum(), radius))

    models = [uo.MDP(np.ones((1, 1, 1)), [[reward]]) for reward in (0, 1)]
    assert uo.compare(models, "ucrl2", horizon=10, runs=1).models == ("mdp", "mdp (2)")
    both = uo.compare("riverswim:4", [agent(0.1), agent(2.0), "ucrl2", "ucrl2"], **SMALL)
    assert both.agents == ("<lambda>", "<lambda> (2)", "ucrl2")
    alone = uo.compare("riverswim:4", {"wide": agent(2.0)}, **SMALL)
    assert regrets(both, "<lambda> (2)") == regrets(alone, "wide") != regrets(both, "<lambda>")


def test_users_files_give_models_rules_and_agents(tmp_path):
    file = write_user_code(tmp_path)
    study = uo.compare(f"{file}:chain", {"rule": f"{file}:rule", "random": f"{file}:Random"}, **SMALL)
    assert study.summary()["covered"] == [3, None]
    assert np.mean(regrets(study, "rule")) < np.mean(regrets(study, "random"))

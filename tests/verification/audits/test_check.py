import dataclasses
import io
import json

import numpy as np
import pytest
from matplotlib.figure import Figure

import ucrlopt as uo
import verification as vf
from verification.audits.inner_problems import compare_with_oracle

STEPWISE = "imed-rl", "optimistic-q"


def audited(agent, mdp="riverswim:4", horizon=3000, samples=15):
    return vf.audit(uo.run(mdp, agent, horizon=horizon, delta=1e-4, record=True), samples=samples)


def with_shape(shape):
    def rule(counts, delta):
        valid = uo.rule("ucrl-l")(counts, delta)
        return shape(valid.center, valid.radius)

    return uo.OptimisticAgent(rule)


def with_plans(change):
    def planner(model, *, tol):
        return change(uo.evi(model, tol=tol), model)

    return uo.OptimisticAgent("ucrl-l", planner=planner)


@pytest.mark.parametrize(("mdp", "span"), [("riverswim:4", 10), ("three-state:0", 2), ("garnet:5,2,2,1", 5)])
@pytest.mark.parametrize("name", [name for name in uo.names("agents") if name not in STEPWISE])
@pytest.mark.slow
def test_every_shipped_agent_stands(name, mdp, span):
    report = audited(
        f"{name}:span={span}" if "span=" in uo.names("agents")[name][0] else name, mdp, horizon=1e5, samples=8
    )
    assert report.verdict == "not refuted", report
    bounds = report.counts["gain bounds"]
    assert bounds["derived"] + bounds["truncated"] == len(report.times)
    assert report.oracle_error < 1e-6


def short(ball, u):
    best = uo.L1Ball(ball.center, 0.9 * ball.radius).maximize(u)
    return uo.Maximum(best.value, best.argmax, best.value)


def beyond(ball, u):
    return uo.L1Ball(ball.center, 1.1 * ball.radius).maximize(u)


def low_bound(ball, u):
    best = uo.L1Ball.maximize(ball, u)
    return uo.Maximum(best.value, best.argmax, best.value - 1e-3 * np.ptp(u))


def other_point(ball, u):
    return dataclasses.replace(
        uo.L1Ball.maximize(ball, u), argmax=uo.L1Ball(ball.center, 0.99 * ball.radius).maximize(u).argmax
    )


@pytest.mark.parametrize(
    ("lie", "words"),
    [
        (short, "oracle finds"),
        (beyond, "oracle finds"),
        (low_bound, "dual bound"),
        (other_point, "its argmax · u"),
    ],
)
@pytest.mark.slow
def test_a_lying_maximiser_is_caught(lie, words):
    report = audited(with_shape(type("Liar", (uo.L1Ball,), {"maximize": lie})), samples=40)
    assert (report.verdict, report.witness.check) == ("refuted", "inner problems")
    assert words in report.witness.reason
    assert report.witness.pair is not None


def test_a_point_outside_the_set_is_caught_though_its_value_is_right():
    class Stray(uo.L1Ball):
        def maximize(self, u):
            return uo.Maximum(0.6, np.array([0.4, 0, 0.6]), 0.6)

    assert (
        "violates the set's constraints"
        in compare_with_oracle(Stray([0.25, 0.25, 0.5], 0.2), np.array([0, 0, 1.0])).fault
    )


def test_a_pessimistic_planner_is_caught_twice():
    def halve(plan, model):
        sets = [[model.set(s, a) for a in range(2)] for s in range(4)]
        return uo.evi(uo.PlausibleMDP(sets, model.rewards / 2), tol=0.01)

    report = audited(with_plans(halve))
    assert [fault.check for fault in report.faults] == ["gain bounds", "optimism"]
    assert report.margins.max() < 0


def test_a_boastful_lower_bound_is_caught():
    def boast(plan, model):
        return dataclasses.replace(plan, gain_bounds=tuple(bound + 0.1 for bound in plan.gain_bounds))

    report = audited(with_plans(boast))
    assert [fault.check for fault in report.faults] == ["gain bounds"]
    assert "lower bound" in report.witness.reason


def test_a_policy_that_does_not_earn_its_bound_is_caught():
    bandit = uo.MDP([[[1], [1]]], [[0.1, 0.9]])
    report = audited(
        with_plans(lambda plan, model: dataclasses.replace(plan, policy=0 * plan.policy)), bandit
    )
    assert "the gain of its policy is at most" in report.witness.reason


def test_true_bounds_with_other_values_are_doubted_and_not_blamed():
    report = audited(with_plans(lambda plan, model: dataclasses.replace(plan, values=plan.values / 2)))
    assert report.verdict == "inconclusive"
    assert report.counts["gain bounds"]["unconfirmed"] > 0


def test_a_narrow_rule_is_named_and_the_planner_is_not_blamed():
    run = uo.run(
        "garnet:5,2,2,1", with_shape(lambda center, radius: uo.L1Ball(center, radius / 50)), record=True
    )
    report = vf.audit(run, samples=10)
    assert (report.verdict, report.faults) == ("inconclusive", ())
    assert report.left_at == next(record.t for record in run.records if not record.covered)
    assert report.counts["optimism"]["uncovered"] > 0
    assert "check_agent_coverage" in repr(report)
    assert report.caveats == (report.reason,)


@pytest.mark.slow
def test_a_span_bound_that_is_too_low_excuses_the_planner():
    report = audited("scal:span=0.5", horizon=1e6)
    assert report.verdict == "not refuted"
    assert report.counts["optimism"]["span"] > 0


def test_tucrl_is_excused_for_forbidding_a_real_transition():
    rare = uo.MDP([[[1 - 1e-7, 1e-7]], [[0, 1]]], [[0], [1]])
    report = audited("tucrl", rare, horizon=10_000)
    assert report.verdict == "not refuted"
    assert report.counts["optimism"]["truncated"] > 0
    assert report.margins[-1] < -0.5


@pytest.mark.slow
def test_a_truncation_excuses_in_episodes_whose_bounds_are_not_sampled(monkeypatch):
    monkeypatch.setattr("verification.audits.check._MOST_SOLVES", 1)
    run = uo.run(uo.MDP([[[1 - 1e-4, 1e-4]], [[0, 1]]], [[0], [1]]), "tucrl", horizon=1e6, record=True)
    report = vf.audit(run, samples=5)
    assert report.verdict == "not refuted"
    assert report.counts["optimism"]["truncated"] > 0
    assert report.counts["gain bounds"]["skipped"] == run.episodes - 2


def test_a_users_own_truncation_is_read_from_the_plan():
    def timid(model, *, tol, state):
        reached = model.visits.any(axis=1) | (np.arange(model.n_states) == state)
        return uo.evi(model.operator().truncate(model.available, reached), tol=tol)

    rare = uo.MDP([[[1 - 1e-7, 1e-7]], [[0, 1]]], [[0], [1]])
    report = audited(uo.OptimisticAgent("ucrl-l", planner=timid), rare)
    assert report.verdict == "not refuted"
    assert report.counts["gain bounds"]["truncated"] == len(report.times)
    assert report.counts["optimism"]["truncated"] > 0


@pytest.mark.filterwarnings("ignore::ucrlopt.ConvergenceWarning")
def test_sets_that_a_planner_shrank_are_no_excuse():
    def gloomy(model, *, tol):
        worst = model.operator(pessimistic=True)(uo.evi(model).values).rows
        return uo.evi(uo.PlausibleMDP(uo.L1Ball.batch(worst, 0), model.rewards), tol=tol)

    report = audited(uo.OptimisticAgent("ucrl-l", planner=gloomy, rewards="known"), "garnet:4,2,4,0")
    assert [fault.check for fault in report.faults] == ["optimism"]


def test_the_plot_draws_on_given_axes_and_the_report_has_latex():
    report, figure = audited("ucrl3", samples=1), Figure()
    first, second, third = figure.subplots(1, 3)
    assert report.plot(ax=[first, second]) is report.plot(ax=third) is figure
    assert (len(first.lines), len(second.patches), len(third.lines)) == (3, 2, 3)
    assert "riverswim:4" in report.to_latex() and "regret terms" in report.to_latex()
    with pytest.raises(ValueError, match="matplotlib Axes"):
        report.plot(ax=figure)


@pytest.mark.slow
def test_the_oracle_is_not_said_to_agree_with_itself():
    stated = type("Stated", (uo.L1Ball,), {"constraints": uo.L1Ball.constraints})
    report = audited(with_shape(stated), "riverswim:2", horizon=500, samples=3)
    assert (report.verdict, report.counts["inner problems"]["own"]) == ("not refuted", 3)


@pytest.mark.slow
def test_slack_counts_towards_optimism_and_only_as_far_as_it_goes():
    def lowered(slack):
        def change(plan, model):
            return dataclasses.replace(
                plan, gain_bounds=tuple(b - 0.5 for b in plan.gain_bounds), slack=slack
            )

        return audited(with_plans(change))

    assert (lowered(0.5).verdict, lowered(0.5).counts["optimism"]["held"]) == ("not refuted", 0)
    assert lowered(0.1).counts["optimism"]["wrong"] > 0


def test_an_oracle_without_answers_blames_no_one(monkeypatch):
    def silent(*arguments):
        raise uo.OracleError("no checked answer")

    monkeypatch.setattr(uo.oracle, "maximize", silent)
    report = audited("ucrl2")
    assert (report.verdict, report.counts["inner problems"]["unanswered"]) == ("inconclusive", 15)


def test_rewards_in_any_units_stand():
    river = uo.load("riverswim:4")
    assert audited("ucrl3", uo.MDP(river.transitions, 1e4 * river.rewards - 20)).verdict == "not refuted"


@pytest.mark.slow
def test_the_terms_match_their_definitions():
    run = uo.run("riverswim:4", "kl-ucrl", horizon=5000, record=True)
    report, h = vf.audit(run, samples=1), uo.solve(run.mdp).bias
    rows = run.mdp.transitions.toarray().reshape(4, 2, 4)
    for episode, record in enumerate(run.records):
        expected, counts, u = np.zeros(3), record.counts.toarray().reshape(4, 2, 4), record.plan.values
        for s, a in np.ndindex(4, 2):
            p, hoped = rows[s, a], record.model.set(s, a).maximize(u).argmax
            seen = counts[s, a] / counts[s, a].sum() if counts[s, a].any() else p
            expected += record.played[s, a] * np.array(
                [(hoped - seen) @ h, (seen - p) @ h, (hoped - p) @ (u - h)]
            )
        found = report.t1[episode], report.t2[episode], report.correction[episode]
        assert found == pytest.approx(expected, abs=1e-8)
    figure = report.plot()
    figure.savefig(io.BytesIO(), format="png")
    assert figure.axes[0].lines[0].get_ydata()[-1] == pytest.approx(report.t1.sum())
    assert len(json.loads(json.dumps(report.to_dict(), allow_nan=False))["t1"]) == run.episodes


@pytest.mark.slow
def test_what_cannot_be_audited_says_why():
    class Idle:
        def reset(self): ...

        def observe(self, state, action, reward, next_state): ...

        def act(self, state):
            return 0

    with pytest.raises(ValueError, match="record=True"):
        vf.audit(uo.run("riverswim:4", "ucrl2", horizon=10))
    with pytest.raises(ValueError, match="no plans"):
        vf.audit(uo.run("riverswim:4", Idle(), horizon=10, record=True))
    for name in STEPWISE:
        with pytest.raises(ValueError, match="no plans"):
            vf.audit(uo.run("riverswim:4", name, horizon=10, record=True))
    with pytest.raises(ValueError, match=r"result of ucrlopt\.run"):
        vf.audit("ucrl2")


def test_rounding_at_a_large_offset_of_the_values_is_no_fault():
    values = 1e6 + np.array([0, 1, 3]) * 2.0**-33
    assert compare_with_oracle(uo.L1Ball([0.3, 0.3, 0.4], 0.25), values).fault is None

    def offset(plan, model):
        return dataclasses.replace(plan, values=plan.values + 1e11)

    assert audited(with_plans(offset), horizon=500).verdict == "not refuted"


CHANCES = np.array(
    [
        [[0.5, 0.4, 0.1], [0.2, 0.2, 0.6]],
        [[0.3, 0.3, 0.4], [0.8, 0.1, 0.1]],
        [[0.1, 0.5, 0.4], [0.3, 0.3, 0.4]],
    ]
)
BY_TRANSITION = np.random.default_rng(0).random(CHANCES.shape)


class KnowsRewardsByTransition(uo.Agent):
    def __init__(self, planner):
        self.planner = planner

    def learner(self, task):
        def next_episode(seen):
            model = uo.PlausibleMDP.from_counts(seen.counts, BY_TRANSITION, "ucrl-l")
            plan = self.planner(model)
            return uo.Episode(plan.policy, np.maximum(model.visits, 1), plan=plan, model=model)

        return next_episode


def test_bounds_are_derived_under_rewards_that_depend_on_the_next_state():
    report = audited(KnowsRewardsByTransition(uo.evi), uo.MDP(CHANCES, BY_TRANSITION))
    assert report.verdict == "not refuted", report
    assert report.counts["gain bounds"]["derived"] == len(report.times)


def test_a_plan_that_takes_one_row_for_the_reward_and_another_for_the_successor_is_refuted():
    def separately(model):
        sets = [[model.set(state, action) for action in range(2)] for state in range(3)]
        return uo.evi(uo.PlausibleMDP(sets, model.rewards))

    report = audited(KnowsRewardsByTransition(separately), uo.MDP(CHANCES, BY_TRANSITION))
    assert report.verdict == "refuted" and "the gain of its policy is at most" in " ".join(
        str(report).split()
    )

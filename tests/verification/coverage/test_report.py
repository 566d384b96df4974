import ucrlopt as uo
import verification as vf


def test_kl_ucrls_printed_reward_rule_is_not_presented_as_holding_at_all_n():
    report = vf.check_reward_coverage("kl-ucrl:printed=true", 0.5, horizon=100)
    caveats = " ".join(report.to_dict()["caveats"])
    assert "not proved to hold at all sample sizes" in caveats
    assert "only to n <= 100" in caveats
    assert all(caveat in " ".join(repr(report).split()) for caveat in report.caveats)


def test_a_coverage_table_has_a_line_for_each_report():
    rule = uo.batch_rule(lambda counts, delta: counts.balls(uo.L1Ball, 0.9))
    reports = {"one_n": vf.check_coverage(rule, 0.5, n=5), "all": vf.check_coverage("ucrl2", 0.5, horizon=9)}
    first, second = vf.coverage_table(reports).splitlines()[4:6]
    assert first == r"one\_n & (0.5, 0.5) & $5$ & $0.05$ & $0.0625$ & exact & \textbf{refuted} \\"
    assert second == r"all & (0.5, 0.5) & $\leq 9$ & $0.05$ & $0$ & $[0, 0.00184]$ & not refuted \\"
    assert vf.coverage_table(report for report in reports.values()).count("refuted") == 2


def test_the_reason_is_printed_once_and_only_if_the_check_is_inconclusive():
    report = vf.check_coverage("ucrl2", 0.5, horizon=5, runs=10)
    assert " ".join(repr(report).split()).count(report.reason) == 1
    assert vf.check_coverage("ucrl2", 0.5, horizon=5).reason is None

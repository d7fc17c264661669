import judgebench_haiku
from judgebench_haiku.aggregator import PassRate
from judgebench_haiku.backend import SyllableCounter
from judgebench_haiku.parser import Stars

import judgebench
from judgebench import testing


def test_the_plugin_provides_all_four():
    provided = {
        "task": ["haiku"],
        "backend": ["syllables"],
        "parser": ["stars"],
        "aggregator": ["pass_rate"],
    }
    assert testing.check_plugin(judgebench_haiku) == provided


def test_the_parts_keep_their_contracts():
    assert testing.check_backend(SyllableCounter()).text.endswith("☆☆☆")
    testing.check_parser(Stars((0, 3)), {"Nice. ★★☆": 2, "★★☆ or ★☆☆": None, "★★★★": None})
    judgments = [judgebench.Judgment("t", str(n), 1, ("m",), "ok", {"m": n}) for n in range(4)]
    assert testing.check_aggregator(PassRate(3), judgments)[0].estimate.value == 25


def test_the_four_work_together():
    results = judgebench.run("haiku", judge="syllables", output=False, cache=False)
    assert (results.value("pass_rate"), results.value("mean_score")) == (50, 2)


def test_the_task_works_with_any_judge():
    judge = testing.ScriptedJudge("★★★")
    assert judgebench.run("haiku", judge=judge, output=False, cache=False).value("pass_rate") == 100
    assert "tin roof" in judge.requests[0].messages[0].content

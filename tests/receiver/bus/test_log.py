import json
import resource

from tests.support import mabcss, read_log, receive


def test_a_log_cut_off_in_mid_line_is_continued_on_a_new_one(tmp_path):
    log = tmp_path / "a.jsonl"
    log.write_text('{"kept": 1}\n{"cut')
    receive(slots=2, log=log)
    first, second, *rest = log.read_text().splitlines()
    assert (first, second) == ('{"kept": 1}', '{"cut')
    assert [json.loads(line)["type"] for line in rest] == ["run", "decision", "decision", "summary"]


def test_a_log_that_cannot_grow_is_reported_and_stays_whole(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    log = tmp_path / "a.jsonl"
    result = mabcss("run", "--fast", "--bind", "none", "-q", "--log", log, preexec_fn=limit_files)
    assert result.returncode == 1
    assert "cannot write" in result.stderr
    slots = [decision["slot"] for decision in read_log(log, "decision")]
    assert slots == list(range(len(slots)))
    assert len(slots) > 100

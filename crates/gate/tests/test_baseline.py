import os

import pytest

from cuckoo_gate import baseline
from cuckoo_gate.baseline import CountCache, Repository
from cuckoo_gate.process import GateError


def test_default_base(project):
    repository = Repository(project.root)
    first = project.commit_files({"a": "1"})
    assert repository.resolve_base(None) == first
    second = project.commit_files({"a": "2"})
    assert repository.resolve_base(None) == first
    project.write_files({"a": "modified"})
    assert repository.resolve_base(None) == second

    project.run_git("update-ref", "refs/remotes/origin/main", second)
    project.commit_files({"a": "3"})
    project.commit_files({"a": "4"})
    assert repository.resolve_base(None) == second


def test_shallow_clone_without_a_base_is_an_error(project, tmp_path):
    project.commit_files({"a": "1"})
    project.commit_files({"a": "2"})
    project.run_git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "clone"))
    with pytest.raises(GateError, match="shallow clone"):
        Repository(tmp_path / "clone").resolve_base(None)


@pytest.mark.parametrize("name", ["tracked", "untracked"])
def test_dirty_checkout_has_no_tree(project, name):
    repository = Repository(project.root)
    commit = project.commit_files({"tracked": "1"})
    assert repository.get_clean_tree() == repository.get_tree(commit)
    project.write_files({name: "2"})
    assert repository.get_clean_tree() is None


def test_base_checkout_leaves_the_index_unchanged(project, tmp_path):
    first = project.commit_files({"src/a": "1"})
    project.commit_files({"src/a": "2"})
    Repository(project.root).check_out(first, tmp_path / "base")
    assert (tmp_path / "base/src/a").read_text() == "1"
    assert project.run_git("status", "--porcelain") == ""


def test_only_trailers_after_the_base_are_accepted(project):
    base = project.commit_files({}, "First\n\nPerf-Accept: probe.* old reason")
    project.commit_files({}, "Second\n\nPerf-Accept: insert.* a reason\n  * on two lines")
    assert Repository(project.root).get_accepted_patterns(base) == ["insert.*"]


def test_cache_evicts_the_least_recently_used_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "MAX_CACHE_ENTRIES", 2)
    cache, counts = CountCache(tmp_path), {"case": {"instructions": 1}}
    for timestamp, key in enumerate("ab"):
        cache.store_counts(key, counts)
        os.utime(tmp_path / f"{key}.json", (timestamp, timestamp))
    assert cache.load_counts("a") == counts
    cache.store_counts("c", {})
    assert [cache.load_counts(key) for key in "abc"] == [counts, None, {}]


def test_truncated_cache_entry_is_a_miss(tmp_path):
    (tmp_path / "a.json").write_text('{"case": {')
    assert CountCache(tmp_path).load_counts("a") is None

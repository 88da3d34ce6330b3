from mux.model.tree import as_trees


def test_a_family_stands_where_its_first_member_stood(mocker):
    pairs = [(5, 3), (2, None), (1, None), (4, 1), (3, 1), (7, 6)]
    tasks = [mocker.Mock(id=task_id) for task_id, _ in pairs]
    for task, (_, parent) in zip(tasks, pairs, strict=True):
        task.parent = parent
    wanted = [(1, ""), (3, "├ "), (5, "│ └ "), (4, "└ "), (2, ""), (7, "")]
    assert list(as_trees({task.id: task.parent for task in tasks}).items()) == wanted

"""Trees of containers, against PyTorch."""

import collections
import dataclasses
import enum
import pickle
import time

import pytest
import torch
import torch.utils._pytree

import rushlight
import rushlight.utils._pytree

Point = collections.namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED")
LIBRARIES = (torch, rushlight)


@dataclasses.dataclass
class Record:
    a: object
    b: object = None
    c: object = 3


@dataclasses.dataclass(frozen=True)
class Constant:
    value: int


class Bag(dict):
    pass


class Opaque(list):
    pass


for library in LIBRARIES:
    p = library.utils._pytree
    p.register_dataclass(Record, serialized_type_name="Record")
    p.register_constant(Constant)
    p._register_namedtuple(Point, serialized_type_name="Point")
    p.register_pytree_node(Opaque, lambda node: (list(node), None), lambda items, _: Opaque(items))
    p.register_pytree_node(
        Bag,
        p._dict_flatten,
        lambda values, keys: Bag(zip(keys, values)),
        serialized_type_name="Bag",
        to_dumpable_context=",".join,
        from_dumpable_context=lambda text: text.split(","),
        flatten_with_keys_fn=p._dict_flatten_with_keys,
    )

TREES = """
1
None
[]
[1, (2, 3), {4}]
{'a': [1, {'b': 2, 'c': (4,)}], 3: None}
Point(1, [2, 3])
OrderedDict(b=1, a=[2])
defaultdict(list, a=1)
deque([1, 2], maxlen=4)
torch.ones(2).max(0)
torch.Size([1, 2])
Record(1)
[Constant(1), 2]
{Colour.RED: 1}
Bag(k=[1], m=2)
[Opaque([1])]
namedtuple('Unnamed', 'a')(1)
type('Subclass', (list,), {})([1])
time.gmtime(0)
""".strip().splitlines()

ON_EACH_TREE = """
p.tree_flatten(t)
p.tree_flatten(t, is_leaf=lambda x: type(x) is tuple)
p.tree_unflatten(*p.tree_flatten(t))
(s.num_nodes, s.num_leaves, s.num_children, s.is_leaf(), s.children(), s.context, isinstance(s, p.LeafSpec))
(s == p.tree_structure(t), s == p.tree_structure([t]), len({s, p.tree_structure(t)}))
p.treespec_pprint(s)
p.tree_map(str, t)
p.tree_map(lambda a, b: [a, b], t, t)
p.tree_map_only(int, lambda x: x + 1, t)
p.tree_map_(str, t) is t
p.tree_flatten_with_path(t)
p.tree_map_with_path(lambda path, x: (p.keystr(path), p.key_get(t, path) is x), t)
(p.treespec_dumps(s), p.treespec_loads(p.treespec_dumps(s)) == s)
(p.tree_is_leaf(t), p.is_namedtuple(t), p.is_structseq(t), p.is_structseq_class(type(t)))
(p.tree_all(bool, t), p.tree_any(bool, t), p.tree_all_only(int, lambda x: x > 1, t), p.tree_any_only(int, lambda x: x > 1, t))
""".strip().splitlines()

CASES = """
p.tree_map(lambda a, b: (a, b), {'a': 1, 'b': 2}, OrderedDict(b=3, a=[4]))
p.tree_map(max, defaultdict(int, a=1), {'a': 2})
p.tree_map(max, deque([1], 3), deque([2]))
p.tree_map(max, [1], (2,))
p.tree_map(max, [1], [1, 2])
p.tree_map(max, {'a': 1}, {'b': 1})
p.tree_map(max, Bag(a=1), Bag(b=1))
p.tree_map_only(int | float, str, [1, 2.0, None])
p.tree_map_only(lambda x: x > 1, str, [1, 2])
p.tree_map_only(3, str, [1])
p.tree_map_only_(list, list.clear, ([1], 2), is_leaf=lambda x: type(x) is list)
p.tree_unflatten([1], [1])
p.tree_unflatten([1, 2], p.tree_structure([1]))
p.tree_unflatten(iter([1]), p.tree_structure([1]))
p.arg_tree_leaves(1, [2], a=(3,))
p._broadcast_to_and_flatten([0, None], p.tree_structure([1, (2, 3)]))
p._broadcast_to_and_flatten((0, 1), p.tree_structure([1, 2]))
p._broadcast_to_and_flatten({'a': 1, 'b': 2}, p.tree_structure({'b': 0, 'a': [1, 1]}))
p.treespec_dict(a=p.treespec_tuple([p.treespec_leaf()])) == p.tree_structure({'a': (1,)})
p.TreeSpec(list, None, [p.LeafSpec()]).unflatten([5])
p.SUPPORTED_NODES[p._get_node_type({'a': 1})].flatten_fn({'a': 1})
(p.MappingKey(0) == p.SequenceKey(0), p.SequenceKey(idx=1).idx, p.GetAttrKey('a').name, len({p.MappingKey(1), p.MappingKey(key=1)}))
pickle.loads(pickle.dumps(s := p.tree_structure({'a': [Point(1, 2)]}))) == s
p.treespec_dumps(p.treespec_leaf(), 2)
p.treespec_dumps(1)
p.treespec_dumps(p.tree_structure({b'key': 1}))
p.treespec_loads('[1, {"type": "unknown", "context": "null", "children_spec": []}]')
p.register_pytree_node(list, None, None)
p.register_pytree_node(type('New', (), {}), None, None, to_dumpable_context=str)
p.register_constant(type('New', (), {}))
p.register_dataclass(type('New', (), {}))
p.register_dataclass(Record, field_names=['a'], drop_field_names=['b'])
(p.register_dataclass(c := dataclasses.make_dataclass('C', ['a', ('b', int, 1)]), field_names=['a'], drop_field_names=['b']), p.tree_map(str, c(5, 6)))
(p.register_pytree_node(c := type('C', (list,), {}), p._list_flatten, p._list_unflatten), p._deregister_pytree_node(c), p.tree_leaves(c([1])))
""".strip().splitlines()


def outcome(library, code, tree="None"):
    names = {**vars(collections), **globals(), "torch": library, "p": library.utils._pytree}
    names |= {"time": time, "pickle": pickle, "t": eval(tree, names)}
    names["s"] = names["p"].tree_structure(names["t"])
    try:
        return repr(eval(code, names))
    except (TypeError, ValueError, NotImplementedError) as error:
        return type(error)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("tree", TREES)
def test_each_kind_of_tree(tree):
    for code in ON_EACH_TREE:
        assert outcome(rushlight, code, tree) == outcome(torch, code, tree), code


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("code", CASES)
def test_cases(code):
    assert outcome(rushlight, code) == outcome(torch, code)


def test_the_public_names_are_there():
    assert set(torch.utils._pytree.__all__) <= set(dir(rushlight.utils._pytree))

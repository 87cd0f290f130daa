"""Module's registries, and that each of its shortcuts gives way when it should."""

import copy
import gc
import pickle
import weakref
from collections import OrderedDict

import pytest

import rushlight as torch
from rushlight import nn


class Scale(nn.Module):
    def __init__(self, factor=2.0):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([factor]))
        self.register_buffer("shift", torch.zeros(1))

    def forward(self, x, extra=0.0):
        return x * self.weight + self.shift + extra


def parameter(value):
    return nn.Parameter(torch.tensor([value]))


def output(module):
    return module(torch.ones(1)).item()


def test_assignment_registers_by_kind_and_moves_between_kinds():
    module = Scale()
    module.child, module.count = Scale(), nn.Buffer(torch.zeros(1), persistent=False)
    assert list(module.state_dict()) == ["weight", "shift", "child.weight", "child.shift"]
    assert [name for name, _ in module.named_buffers(recurse=False)] == ["shift", "count"]
    module.shift = parameter(3.0)
    assert list(module._parameters) == ["weight", "shift"] and output(module) == 5
    del module.shift
    assert not hasattr(module, "shift")


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda m: setattr(m, "weight", torch.ones(1)), TypeError),
        (lambda m: setattr(m, "shift", 1.0), TypeError),
        (lambda m: m.register_buffer("a.b", None), KeyError),
        (lambda m: m.register_buffer("weight", None), KeyError),
        (lambda m: m.register_parameter("", None), KeyError),
        (lambda m: m.add_module("child", 3), TypeError),
        (lambda m: m.get_submodule("weight"), AttributeError),
        (lambda m: m.to(torch.int64), TypeError),
        (lambda m: m.train(1), ValueError),
        (lambda m: m.load_state_dict([]), TypeError),
        (lambda m: setattr(Scale.__new__(Scale), "weight", m.weight), AttributeError),
        (lambda m: nn.Module()(), NotImplementedError),
        (lambda m: nn.Module(1), TypeError),
    ],
)
def test_bad_use_raises_and_changes_nothing(action, error):
    module = Scale()
    with pytest.raises(error):
        action(module)
    assert output(module) == 2


def test_every_write_to_a_registry_reaches_the_attribute():
    module = Scale()
    members = module._parameters
    for value, write in enumerate(
        [
            lambda new: members.__setitem__("weight", new),
            lambda new: members.update(weight=new),
            lambda new: members.__ior__({"weight": new}),
            lambda new: (members.pop("weight"), members.setdefault("weight", new)),
            lambda new: setattr(module, "_parameters", type(members)(weight=new)),
        ]
    ):
        write(parameter(float(value)))
        assert output(module) == value
    module._buffers.clear()
    assert not hasattr(module, "shift")


def test_a_foreign_registry_stays_live():
    class Own(Scale):
        pass

    module, members = Own(), OrderedDict()
    module._parameters = members
    members["weight"] = parameter(7.0)
    assert output(module) == 7 and list(module.parameters()) == [members["weight"]]


def test_a_copied_dict_is_adopted():
    source = Scale()
    assigned, updated = Scale.__new__(Scale), Scale.__new__(Scale)
    assigned.__dict__ = source.__dict__.copy()
    assigned._parameters = assigned._parameters.copy()
    assigned._parameters["weight"] = parameter(5.0)
    assert (output(source), output(assigned)) == (2, 5)
    updated.__dict__.update(source.__dict__)
    shallow = copy.copy(source)
    source.weight = parameter(9.0)
    assert (output(updated), output(shallow)) == (9, 9)


def test_a_registry_replaced_inside_the_dict_is_seen_by_the_next_call():
    class Own(Scale):
        pass

    module = Own()
    module.__dict__["_parameters"] = {"weight": parameter(4.0)}
    assert output(module) == 4


def test_registries_and_hook_tables_are_of_the_standard_types():
    for module in (Scale(), copy.deepcopy(Scale()), pickle.loads(pickle.dumps(Scale()))):
        tables = {name: type(x) for name, x in vars(module).items() if isinstance(x, dict)}
        assert [tables.pop(name) for name in ("_parameters", "_buffers", "_modules")] == [dict] * 3
        assert set(tables.values()) == {OrderedDict} and "weight" not in vars(module)


def test_a_remembered_lookup_sees_whatever_comes_to_hide_it():
    class Own(nn.Module):
        pass

    module = Own()
    module.part = child = nn.Identity()
    seen = [module.part, module.part]
    for place in (module._buffers, module._parameters, vars(module)):
        place["part"] = len(seen)
        seen.append(module.part)
    Own.part = property(lambda self: "of the class")
    assert [*seen, module.part] == [child, child, 2, 3, 4, "of the class"]


def test_a_property_that_raises_attribute_error_gives_way_to_a_member():
    class Own(Scale):
        @property
        def weight(self):
            raise AttributeError

    assert output(Own()) == 2


def test_members_stored_twice_by_format_version_1_are_loaded_once():
    source, module = Scale(), Scale.__new__(Scale)
    registries = tuple(OrderedDict(vars(source)[name]) for name in ("_parameters", "_buffers"))
    module.__setstate__(vars(source) | {"weight": source.weight, "_mirrored": registries})
    module._parameters["weight"] = parameter(5.0)
    assert output(module) == 5


def test_an_override_of_register_buffer_need_not_take_persistent():
    class Own(nn.Module):
        def register_buffer(self, name, tensor):
            super().register_buffer(name, tensor + 1)

    module = Own()
    module.steps = nn.Buffer(torch.zeros(1))
    assert module.state_dict()["steps"].item() == 1


class Intercepting(Scale):
    def __getattr__(self, name):
        found = super().__getattr__(name)
        return found * 10 if name == "weight" else found


def test_getattr_overrides_see_parameters():
    module = Scale()
    assert (output(Intercepting()), output(module)) == (20, 2)
    module.__class__ = Intercepting
    assert output(module) == 20
    module.__class__ = Scale
    assert output(module) == 2


def test_later_patches_of_a_class_are_obeyed(monkeypatch):
    class Base(Scale):
        pass

    class Derived(Base):
        pass

    module = Derived()
    chain = nn.Sequential(module)
    for name, patch, expected in [
        ("forward", lambda self, x: x * 3, 3),
        ("__call__", lambda self, x: x * 4, 4),
        ("_call_impl", lambda self, x: x * 5, 5),
        ("__getattr__", lambda self, name: torch.full((1,), 3.0), 6),
    ]:
        assert output(module) == output(chain) == 2
        with monkeypatch.context() as context:
            context.setattr(Base, name, patch, raising=False)
            assert output(chain) == output(module) == expected
    assert output(module) == output(Derived()) == 2


@pytest.mark.parametrize("name", ["forward", "_call_impl", "_compiled_call_impl"])
def test_later_patches_of_an_instance_are_obeyed(name):
    module = Scale()
    assert output(module) == 2
    setattr(module, name, lambda x: x * 8)
    assert output(module) == 8
    delattr(module, name)
    assert output(module) == 2


class PlainStores(nn.Module):
    __setattr__ = object.__setattr__

    def forward(self, x):
        return x

    def set_hooks(self, hooks):
        self._forward_hooks = hooks


@pytest.mark.parametrize(
    "write",
    [
        PlainStores.set_hooks,
        lambda module, hooks: object.__setattr__(module, "_forward_hooks", hooks),
        lambda module, hooks: vars(module).update(_forward_hooks=hooks),
        lambda module, hooks: setattr(module, "__dict__", vars(module) | {"_forward_hooks": hooks}),
    ],
)
def test_a_call_sees_every_kind_of_write_to_the_modules_dict(write):
    module, kept = PlainStores(), []
    # Often enough for the interpreter to specialise the write.
    for step in range(100):
        kept.append({0: lambda *_, step=step: step} if step % 2 else {})
        write(module, kept[-1])
        assert module(-1) == module(-1) == (step if step % 2 else -1)


def test_class_attributes_come_before_members():
    class Shadowed(nn.Module):
        child = None

    module = Shadowed()
    module.child, module.other = Scale(), Scale()
    assert module.child is None and output(module.other) == 2


def test_module_combines_with_built_in_bases():
    class Table(Scale, dict):
        __hash__ = object.__hash__

    table = Table()
    table["key"] = 1
    assert output(table) == 2 and list(table) == ["key"]


def test_calls_take_keywords_and_runaway_recursion_raises():
    assert Scale()(extra=1.0, x=torch.ones(1)).item() == 3
    chain = nn.Sequential()
    chain.append(chain)
    with pytest.raises(RecursionError):
        chain(0)


def test_parameters_agree_with_named_parameters_and_obey_overrides():
    shared = Scale()
    tree = nn.ModuleList([shared, nn.Sequential(Scale(), shared), nn.Linear(1, 1, False), None])
    tree[1][0].weight = shared.weight
    assert [id(p) for p in tree.parameters()] == [id(p) for _, p in tree.named_parameters()]
    assert len(list(tree.parameters())) == 2
    tree[2].named_modules = lambda *args: iter(())
    assert len(list(tree.parameters())) == 1
    tree.named_parameters = lambda recurse: iter(())
    assert not list(tree.parameters())


def test_zero_grad():
    module = Scale()
    module(torch.ones(1)).backward()
    module.zero_grad(set_to_none=False)
    assert module.weight.grad.item() == 0
    module.zero_grad()
    assert module.weight.grad is None


def test_a_module_is_freed_without_the_collector():
    gc.disable()
    try:
        model = nn.Sequential(Scale())
        output(model)
        weight = weakref.ref(model[0].weight)
        del model
        assert weight() is None
    finally:
        gc.enable()


class OwnState(Scale):
    def __setstate__(self, state):
        self.__dict__.update(state)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("kind", [Scale, OwnState, Intercepting])
def test_copies_are_independent_and_keep_ties(clone, kind):
    model = nn.Sequential(kind(), kind())
    model[1].weight = model[0]._parameters["weight"]
    twin, before = clone(model), output(model)
    assert output(twin) == before and len(list(twin.parameters())) == 1
    twin.double()[1]._buffers["shift"] = torch.ones(1)
    assert (output(model), output(twin)) == (before, before + 1)
    assert twin[0].shift.dtype == torch.float64


def test_conversion_keeps_parameters_and_integer_buffers():
    module = nn.BatchNorm1d(1)
    weight = module.weight
    weight.grad = torch.ones(1)
    module.to("cpu", torch.float64)
    assert (
        module.weight is weight and weight.grad.dtype == module.running_var.dtype == torch.float64
    )
    assert module.num_batches_tracked.dtype == torch.int64
    assert module.to(torch.ones(1)).weight.dtype == torch.float32
    assert module.to("meta").weight.is_meta and module.to(torch.float64).weight.is_meta
    assert not module.to_empty(device="cpu").weight.is_meta


def test_loading_reports_keys_and_can_assign():
    module, value = Scale(), torch.tensor([4.0])
    keys = module.load_state_dict({"weight": value, "a.b": value}, strict=False, assign=True)
    assert keys == (["shift"], ["a.b"])
    assert module.weight.data_ptr() == value.data_ptr() and module.weight.requires_grad
    with pytest.raises(RuntimeError, match="size mismatch for weight"):
        module.load_state_dict({"weight": torch.ones(2), "shift": value})


def test_extra_state_round_trips():
    class Noted(nn.Module):
        note = "old"

        def get_extra_state(self):
            return "new"

        def set_extra_state(self, state):
            self.note = state

    model = nn.Sequential(Noted())
    model.load_state_dict(model.state_dict())
    assert model[0].note == "new"


def test_sequence_containers_renumber():
    for chain in (nn.Sequential(Scale(1.0), Scale(2.0)), nn.ModuleList([Scale(1.0), Scale(2.0)])):
        chain.insert(1, Scale(3.0))
        del chain[0]
        chain += chain[:1]
        assert [output(layer) for layer in chain] == [3, 2, 3]
        assert list(chain._modules) == ["0", "1", "2"] and chain.get_submodule("1") is chain[-2]
        with pytest.raises(IndexError):
            chain[3]


def test_parameter_containers_wrap_tensors():
    listed = nn.ParameterList([torch.ones(1), "text"])
    keyed = nn.ParameterDict({"b": torch.ones(1), "a": torch.ones(2)})
    assert list(listed.state_dict()) == ["0"] and listed[-1] == "text"
    assert list(keyed.state_dict()) == ["a", "b"]
    assert keyed.pop("a").requires_grad and list(keyed.state_dict()) == ["b"]


def test_zero_grad_goes_through_an_overridden_grad():
    class Watched(nn.Parameter):
        grad = property(lambda self: None, lambda self, value: seen.append(value))

    seen = []
    nn.ParameterList([Watched(torch.ones(1))]).zero_grad()
    assert seen == [None]


def test_a_large_tree_lists_each_parameter_once_and_in_order():
    params = [parameter(0.0) for _ in range(700)]
    tree = nn.ModuleList([nn.ParameterList(params), nn.ParameterList(params[::-1])])
    assert list(map(id, torch._C._list_parameters(tree))) == list(map(id, params))
    assert torch._C._set_training(tree, False) and not tree[1].training


def test_train_reaches_each_child_once_and_obeys_overrides():
    events = []

    class Frozen(nn.Sequential):
        def train(self, mode=True):
            events.append("train")
            return super().train(False)

    class Watching:
        def __setattr__(self, name, value):
            events.append(name)
            super().__setattr__(name, value)

    class Before(Watching, nn.Module):
        pass

    class After(nn.Module, Watching):
        pass

    class Computed(nn.Module):
        training = property(lambda self: True, lambda self, mode: events.append("property"))

    class Secretive(nn.Sequential):
        def named_children(self):
            return iter(())

    frozen, hidden, plain = Frozen(nn.ReLU()), nn.ReLU().eval(), nn.Sequential(nn.ReLU()).eval()
    tree = nn.Sequential(
        frozen, frozen, None, Before(), After(), Computed(), Secretive(hidden), plain
    )
    assert tree.train() is tree
    assert events == ["train", "training", "training", "property"]
    assert [m.training for m in (frozen, frozen[0], hidden, plain, plain[0])] == [0, 0, 0, 1, 1]
    plain.train = events.append
    tree.eval()
    assert events[-1] is False and plain[0].training and not tree.training


def test_a_deep_copy_has_its_own_hooks_and_handles():
    module = Scale()
    module.handle = module.register_forward_hook(lambda _, __, result: result + 1)
    twin = copy.deepcopy(module)
    assert output(twin) == 3
    twin.handle.remove()
    assert (output(module), output(twin)) == (3, 2)
    assert type(pickle.loads(pickle.dumps(Scale()._forward_hooks))) is OrderedDict

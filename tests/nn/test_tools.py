"""Pruning, fusion, the gradients of convolutions, causal masks and averaged weights."""

import copy
import importlib

import pytest

import rushlight
from tests.oracle import agrees, compared, refuses, table

for _name in ("nn.utils.prune", "nn.attention.bias"):
    importlib.import_module(f"torch.{_name}")

LAYER = "P = torch.nn.utils.prune; m = torch.nn.Conv1d(4, 6, 3); "


@table("""
    P.identity(m, "bias")
    P.l1_unstructured(m, "weight", 0.3); P.l1_unstructured(m, "weight", 7); P.l1_unstructured(m, "bias", 0)
    P.l1_unstructured(m, "weight", 1.0, floats(6, 4, 3))
    P.random_unstructured(m, "weight", 0.5); P.random_structured(m, "weight", 1, 1); P.random_unstructured(m, "weight", 3)
    P.ln_structured(m, "weight", 2, 1, 0); P.ln_structured(m, "weight", 0.5, inf, 0); P.ln_structured(m, "weight", 1, "fro", -1)
    P.custom_from_mask(m, "weight", mask(6, 4, 3)); P.l1_unstructured(m, "weight", 5); P.remove(m, "weight")
    P.l1_unstructured(m, "bias", 2); P.global_unstructured([(m, "weight"), (m, "bias")], P.L1Unstructured, amount=0.4)
    P.global_unstructured([(m, "weight"), (m, "bias")], P.RandomUnstructured, {(m, "bias"): floats(6)}, amount=9)
    m.bias.data = P.L1Unstructured(2).prune(m.bias.data, importance_scores=floats(6))
""")
def test_pruning(code):
    report = "m(floats(2, 4, 5)).sum().backward(); m.state_dict(), m.weight, P.is_pruned(m), [p.grad for p in m.parameters()]"
    agrees(f"{LAYER}{code}; {report}")


@table("""
    P.l1_unstructured(m, "weight", 1.5)
    P.l1_unstructured(m, "weight", "all")
    P.l1_unstructured(m, "bias", 7)
    P.l1_unstructured(m, "bias", 1, floats(2))
    P.ln_structured(m, "bias", 1, 2, 0)
    P.ln_structured(m, "weight", 1, 2, 3)
    P.remove(m, "weight")
    P.global_unstructured([(m, "weight")], P.RandomStructured, amount=1)
""")
def test_pruning_refuses(code):
    refuses(LAYER + code)


def test_a_failed_pruning_changes_nothing_and_a_pruned_layer_can_be_copied():
    prune, layer = rushlight.nn.utils.prune, rushlight.nn.Linear(2, 2)
    for names in (["bias", "weight"], ["bias", "weight_mask", "weight_orig"]):
        with pytest.raises(ValueError, match="cannot prune 5"):
            prune.l1_unstructured(layer, "weight", 5)
        assert sorted(layer.state_dict()) == names
        prune.l1_unstructured(layer, "weight", 1)
    assert copy.deepcopy(layer).weight.count_nonzero() == 2


NORM = "bn.running_mean.normal_(); bn.running_var.uniform_(1, 2); [p.data.normal_() for p in bn.parameters()]; "


@table(f"""
    bn = torch.nn.BatchNorm2d(4).eval(); {NORM}torch.nn.utils.fuse_conv_bn_eval(torch.nn.Conv2d(2, 4, 3).eval(), bn).state_dict()
    bn = torch.nn.BatchNorm1d(4, affine=False).eval(); {NORM}list(torch.nn.utils.fuse_conv_bn_eval(torch.nn.ConvTranspose1d(2, 4, 3, bias=False).eval(), bn, True).parameters())
    bn = torch.nn.BatchNorm1d(4).eval(); {NORM}list(torch.nn.utils.fuse_linear_bn_eval(torch.nn.Linear(2, 4).eval(), bn).parameters())
    torch.nn.utils.convert_conv2d_weight_memory_format(torch.nn.Sequential(torch.nn.Conv2d(2, 4, 3)), torch.channels_last).state_dict()
    torch.nn.grad.conv1d_input((2, 4, 9), leaf(6, 2, 3), leaf(2, 6, 4), 2, 1, 2, 2)
    torch.nn.grad.conv2d_input([1, 2, 5, 6], leaf(3, 2, 2, 3), leaf(1, 3, 2, 4), (2, 1))
    torch.nn.grad.conv2d_weight(leaf(2, 4, 5, 6), (6, 2, 2, 3), leaf(2, 6, 3, 6), (2, 1), 1, groups=2)
    torch.nn.grad.conv3d_weight(leaf(1, 1, 3, 3, 3), (2, 1, 2, 2, 2), leaf(1, 2, 2, 2, 2))
    torch.nn.functional.scaled_dot_product_attention(floats(1, 2, 3, 4), floats(1, 2, 5, 4), floats(1, 2, 5, 4), torch.nn.attention.bias.causal_lower_right(3, 5), scale=0.3)
    torch.nn.functional.scaled_dot_product_attention(floats(1, 2, 3, 4), floats(1, 2, 5, 4), floats(1, 2, 5, 4), attn_mask=torch.nn.attention.bias.causal_upper_left(3, 5))
    repr(torch.nn.attention.bias.causal_lower_right(2, 3))
""")
def test_agrees(code):
    agrees(code)


@table("""
    torch.nn.grad.conv1d_input((2, 4, 9), floats(6, 4, 3), floats(2, 6, 4))
    torch.nn.grad.conv1d_weight(floats(2, 4, 9), (6, 3, 3), floats(2, 6, 7))
    torch.nn.utils.fuse_conv_bn_eval(torch.nn.Conv1d(1, 1, 1), torch.nn.BatchNorm1d(1))
    torch.optim.swa_utils.get_ema_avg_fn(1.5)
    torch.optim.swa_utils.SWALR(torch.optim.SGD([leaf(1)], 1), 0.1, anneal_strategy="sine")
""")
def test_refuses(code):
    refuses(code)


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("kind", ["", "ema_avg_fn", "ema_multi_avg_fn", "swa_avg_fn"])
def test_averaged_model(kind, use_buffers):
    def scenario(torch):
        swa, nn = torch.optim.swa_utils, torch.nn
        model, batches = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)), torch.randn(4, 5, 2)
        rule = {kind[4:]: getattr(swa, f"get_{kind}")(*[0.6] * ("ema" in kind))} if kind else {}
        average, optimizer = (
            swa.AveragedModel(model, use_buffers=use_buffers, **rule),
            torch.optim.SGD(model.parameters(), 0.1),
        )
        for batch in batches:
            model(batch).sin().sum().backward()
            optimizer.step()
            average.update_parameters(model)
        before = copy.deepcopy(average.state_dict())
        swa.update_bn([(batch,) for batch in batches], average.eval())
        return before, average.state_dict(), average(batches[0])

    compared(scenario)()


@pytest.mark.parametrize("settings", [(0.05, 4, "cos"), ([2.0], 3, "linear"), (0.1, 0), (0.1, 1)])
def test_annealing(settings):
    def scenario(torch):
        optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)], 1.0)
        scheduler, rates = torch.optim.swa_utils.SWALR(optimizer, *settings), []
        for _ in range(7):
            rates += scheduler.get_last_lr()
            scheduler.step()
        return rates, sorted(scheduler.state_dict().keys() & {"_anneal_strategy", "anneal_epochs"})

    compared(scenario)()

"""The differentiable text encoder, against open_clip, and the two methods that train through it."""

import math
from copy import deepcopy

import open_clip
import pytest
import torch
from torch.nn.functional import normalize

import landa
from harness import api, demo
from harness.embeddings import text_encoder
from harness.embeddings.text_encoder import OpenClipTextEncoder
from landa import Coop, PromptStyler, Words
from landa.methods.prompt_styler import arcface_loss, style_loss

NAMES = ("7", "1", "big red fox", "7 up!")
TOWERS = {
    "causal": {},
    "bidirectional": {"no_causal_mask": True, "pool_type": "last", "proj_bias": True},
}


@pytest.fixture(params=TOWERS)
def pair(request):
    """A small model with random weights, its tokenizer, and an encoder made from a copy of it."""
    text = {"context_length": 16, "width": 32, "heads": 2, "layers": 2, **TOWERS[request.param]}
    kind = open_clip.CLIP if request.param == "causal" else open_clip.CustomTextCLIP
    with torch.random.fork_rng():
        torch.manual_seed(0)
        vision = {"image_size": 8, "patch_size": 8, "width": 64, "layers": 1}
        model = kind(24, vision, text).eval()
    tokenizer = open_clip.SimpleTokenizer(context_length=16)
    return model, tokenizer, OpenClipTextEncoder(deepcopy(model), tokenizer)


@pytest.fixture(scope="module")
def backbone():
    return api.load_backbone("tiny-digits", device="cpu", cache=False)


@pytest.mark.parametrize("chunk", [512, 8])
def test_values_and_gradients_are_those_of_open_clip(pair, chunk, monkeypatch):
    monkeypatch.setattr(text_encoder, "CHUNK", chunk)
    model, tokenizer, encoder = pair
    own = encoder.token_vectors("blue photo").requires_grad_()
    texts = [("a", own, f"of {name}") for name in NAMES] + [(own, own), "a 7", ("1", own)]
    spelt = [f"a blue photo of {name}" for name in NAMES]
    spelt += ["blue photo blue photo", "a 7", "1 blue photo"]
    found, expected = encoder(texts), normalize(model.encode_text(tokenizer(spelt)))
    torch.testing.assert_close(found, expected)

    direction = torch.randn(found.shape, generator=torch.Generator().manual_seed(0))
    table = getattr(model, "text", model).token_embedding.weight
    [gradient], [of_table] = (
        torch.autograd.grad(*given, direction) for given in ((found, own), (expected, table))
    )
    rows = tokenizer.encode("blue photo")
    torch.testing.assert_close(gradient, of_table[rows], atol=1e-4, rtol=1e-4)


def test_token_vectors_are_a_copy_without_the_start_and_the_end(pair):
    model, tokenizer, encoder = pair
    table = getattr(model, "text", model).token_embedding.weight
    for text in ("", "7", "wow ! a fox !"):
        assert torch.equal(encoder.token_vectors(text), table[tokenizer.encode(text)])
        encoder.token_vectors(text).zero_()


def test_a_text_that_is_too_long_or_of_the_wrong_width_is_refused(pair):
    *_, encoder = pair
    assert encoder([(torch.ones(13, 32), "7")]).shape == (1, 24)
    with pytest.raises(ValueError, match="reads only 16 tokens"):
        encoder([(torch.ones(14, 32), "7")])
    with pytest.raises(ValueError, match=r"\(tokens, 32\)"):
        encoder([(torch.ones(32), "7")])


def test_a_causal_encoder_passes_a_shared_prompt_through_once(backbone):
    encoder, shapes = backbone.text_encoder, []
    record = encoder._model.transformer.register_forward_pre_hook
    with record(lambda _, inputs: shapes.append(inputs[0].shape[:2])):
        prompt = torch.ones(5, encoder.width)
        encoder([(prompt, str(digit)) for digit in range(10)])
    assert shapes == [(1, 1 + 5 + 10 * 2)]


def test_the_logit_scale_is_the_models(backbone):
    model = open_clip.create_model(f"local-dir:{demo.MODEL_FOLDER}")
    assert backbone.logit_scale == pytest.approx(model.logit_scale.exp().item(), abs=0.01)
    assert api.load_backbone("pixels").logit_scale == 100


def test_coop_starts_as_zero_shot_and_improves_on_it(backbone, digits, tmp_path):
    paths, classes = sorted(digits.glob("outlined/*/*")), list("0123456789")
    x, y = backbone.embed_images(paths), torch.tensor([int(path.parent.name) for path in paths])
    text = backbone.embed_texts([f"a photo of a {name}." for name in classes])
    zero_shot = (backbone.logit_scale * torch.tensor(x @ text.T)).softmax(dim=1)

    def fit(**params):
        given = {"text_encoder": backbone.text_encoder, "logit_scale": backbone.logit_scale}
        return landa.fit(Coop(**params), {"outlined": (x, y)}, classes=classes, **given)

    untrained = fit(steps=1, lr=1e-12).predict_proba(torch.tensor(x))
    torch.testing.assert_close(untrained, zero_shot, atol=1e-5, rtol=0)
    fit(steps=100, lr=0.02).save(tmp_path)
    trained = landa.load(tmp_path).predict_proba(torch.tensor(x))
    before, after = (p[torch.arange(len(y)), y].log().mean() for p in (zero_shot, trained))
    assert after > before + 0.01


def test_prompt_stylers_losses_follow_their_formulas():
    generator = torch.Generator().manual_seed(0)
    own, earlier, styled, names = (
        normalize(torch.randn(rows, 8, generator=generator)) for rows in (1, 3, 4, 4)
    )
    content = -sum(
        math.log(math.exp(styled[c] @ names[c]) / sum(math.exp(styled[c] @ e) for e in names))
        for c in range(4)
    )
    diversity = sum(abs(own[0] @ other) for other in earlier) / 3
    assert style_loss(own[0], earlier, styled, names) == pytest.approx(diversity + content / 4)
    assert style_loss(own[0], earlier[:0], styled, names) == pytest.approx(content / 4)
    logits = [5 * math.cos(math.acos(0.6) + 0.5), 5 * 0.2]
    expected = -math.log(math.exp(logits[0]) / sum(map(math.exp, logits)))
    found = arcface_loss(torch.tensor([[0.6, 0.2]]), torch.tensor([0]), 5, 0.5)
    assert found == pytest.approx(expected, rel=1e-5)


def test_styles_are_learned_one_after_another_and_move_apart(backbone):
    words = Words(tuple("0123"), backbone.text_encoder)
    three, two = (PromptStyler(styles=n, steps=30).pretrain(words, 0) for n in (3, 2))
    assert torch.equal(three[:2], two)

    def overlap(styles):
        embedded = words.encoder([("a", style, "style of a") for style in styles.split(1)])
        return (embedded @ embedded.T).triu(1).abs().sum()

    assert overlap(three) < 0.99 * overlap(
        PromptStyler(styles=3, lr=1e-12, steps=1).pretrain(words, 0)
    )


def test_fit_names_what_a_method_that_reads_words_lacks():
    with pytest.raises(ValueError, match="PromptStyler needs classes and a text_encoder"):
        landa.fit(PromptStyler(), {}, classes=["a", "b"])


def test_an_encoder_that_is_first_used_in_inference_mode_can_be_trained_through():
    with torch.inference_mode():
        encoder = api.load_backbone("tiny-digits", device="cpu").text_encoder
        method = PromptStyler(styles=2, steps=1)
        model = landa.fit(method, {}, classes=["1", "7"], text_encoder=encoder)
    assert model.predict_proba(encoder(["1"])).shape == (1, 2)


def test_vectors_have_one_length_whatever_the_models_own_and_give_its_embeddings(pair):
    model, tokenizer, encoder = pair
    with torch.no_grad():
        getattr(model, "text", model).token_embedding.weight.mul_(16)
    larger = OpenClipTextEncoder(deepcopy(model), tokenizer)
    vectors = larger.token_vectors("a fox")
    assert torch.equal(vectors, encoder.token_vectors("a fox"))
    expected = normalize(model.encode_text(tokenizer(["a fox 7"])))
    torch.testing.assert_close(larger([(vectors, "7")]), expected)

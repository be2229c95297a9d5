"""Tiny random models that keep their checkpoints' real picture sizes, end tokens and chat templates.

The templates come from the `trl` package where it ships them. The others are stand-ins with the real layout.
"""

import importlib.util
from pathlib import Path

import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

FAMILIES = (
    *("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "internvl", "gemma3", "gemma4", "glm4v"),
    *("molmo2", "llava_next", "llava_onevision", "smolvlm"),
)
_LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def real_template(name):
    """A checkpoint's own chat template. `trl` is found and not imported, so its dependencies are not needed."""
    package = Path(importlib.util.find_spec("trl").origin).parent
    return (package / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")


def _turns(start, end, image, video):
    """A stand-in template that writes each block where it stands. `start` is an expression of `role`."""
    return (
        "{% for message in messages %}{% set role = message.role %}{{ " + start + " }}{% for part in message.content %}"
        "{{ {'image': '" + image + "', 'video': '" + video + "'}.get(part.type) or part.text }}{% endfor %}"
        + end + "{% endfor %}{% if add_generation_prompt %}{% set role = 'assistant' %}{{ " + start + " }}{% endif %}"
    )  # fmt: skip


def _chatml(image, video):
    return _turns("'<|im_start|>' ~ role ~ '\n'", "<|im_end|>\n", image, video)


def _tokenizer(special, named, ordinary=(), **roles):
    """One token a byte, and then the family's control tokens. `ordinary` ones are not marked as special."""
    vocabulary = {piece: at for at, piece in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(list(special))
    core.add_tokens(list(ordinary))
    named = {f"{name}_token": token for name, token in named.items()}
    return hf.PreTrainedTokenizerFast(tokenizer_object=core, extra_special_tokens=named, **roles)


def _ids(tokenizer, suffix="id", **tokens):
    return {f"{name}_token_{suffix}": tokenizer.convert_tokens_to_ids(token) for name, token in tokens.items()}


def _text(tokenizer, context, **more):
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id, "bos_token_id": None}
    sizes = {"num_key_value_heads": 1, "vocab_size": len(tokenizer), "max_position_embeddings": context}
    return {**_LAYERS, **sizes, **ids, "initializer_range": 0.3, **more}


def _qwen(family):
    media = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
    media |= {"vision_start": "<|vision_start|>", "vision_end": "<|vision_end|>"}
    is_qwen3 = family.startswith("qwen3")
    tags = ["<think>", "</think>"] if is_qwen3 else []
    tokenizer = _tokenizer(_CHATML, media, tags, eos_token="<|im_end|>", pad_token="<|endoftext|>")
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [4, 2, 2]}
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    if is_qwen3:
        text = _text(tokenizer, 262_144, head_dim=16, rope_parameters=rope | {"mrope_interleaved": True})
        pictures = hf.Qwen2VLImageProcessor(size={"shortest_edge": 65_536, "longest_edge": 16_777_216}, patch_size=16)
        video = hf.Qwen3VLVideoProcessor(size={"shortest_edge": 4096, "longest_edge": 25_165_824})
    else:
        text = _text(tokenizer, 128_000 if family == "qwen2_5_vl" else 32_768, rope_parameters=rope)
        size = {"shortest_edge": 3136, "longest_edge": 12_845_056}
        pictures, video = hf.Qwen2VLImageProcessor(size=dict(size)), hf.Qwen2VLVideoProcessor(size=dict(size))

    kind, template = hf.Qwen3VLProcessor, "qwen3_vl"
    if family == "qwen2_vl":
        kind, template = hf.Qwen2VLProcessor, "qwen2_5_vl"
        vision = {"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2}
    elif family == "qwen2_5_vl":
        kind, template = hf.Qwen2_5_VLProcessor, "qwen2_5_vl"
        vision |= {"fullatt_block_indexes": [0], "tokens_per_second": 2}
    elif family.startswith("qwen3_5"):
        template = "qwen3_5_think"
        text |= {"layer_types": ["linear_attention", "full_attention"], "head_dim": 64}
        text |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
        text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
        text |= _ids(tokenizer, eos="<|endoftext|>")  # The config names the end of a document, and not of a turn.
    else:
        vision["deepstack_visual_indexes"] = [0]
    if family.endswith("moe"):
        text |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    processor = kind(
        image_processor=pictures, tokenizer=tokenizer, video_processor=video, chat_template=real_template(template)
    )
    return {"text_config": text, "vision_config": vision, **_ids(tokenizer, **media)}, processor


def _internvl(family):
    media = {"context_image": "<IMG_CONTEXT>", "video": "<video>", "start_image": "<img>", "end_image": "</img>"}
    tokenizer = _tokenizer(_CHATML, media, eos_token="<|im_end|>", pad_token="<|endoftext|>")
    processor = hf.InternVLProcessor(
        hf.GotOcr2ImageProcessor(size={"height": 448, "width": 448}),
        tokenizer,
        hf.InternVLVideoProcessor(size={"height": 384, "width": 384}),
        chat_template=_chatml("<IMG_CONTEXT>\n", "<video>\n"),
    )
    vision = {**_LAYERS, "image_size": [448, 448], "patch_size": [14, 14]}
    text = _text(tokenizer, 40_960, model_type="qwen3", head_dim=16)
    return {"text_config": text, "vision_config": vision, **_ids(tokenizer, image="<IMG_CONTEXT>")}, processor


_GEMMA_ROLES = {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>"}
_GEMMA_LAYERS = {"head_dim": 16, "sliding_window": 512, "layer_types": ["sliding_attention", "full_attention"]}


def _gemma3(family):
    media = {"boi": "<start_of_image>", "eoi": "<end_of_image>", "image": "<image_soft_token>"}
    tokenizer = _tokenizer(["<start_of_turn>", "<end_of_turn>"], media, **_GEMMA_ROLES)
    pictures = hf.Gemma3ImageProcessor(size={"height": 896, "width": 896})
    processor = hf.Gemma3Processor(pictures, tokenizer, chat_template=real_template("gemma3"))
    vision = {**_LAYERS, "num_hidden_layers": 1, "image_size": 896, "patch_size": 14, "vision_use_head": False}
    text = _text(tokenizer, 131_072, **_GEMMA_LAYERS)
    return {"text_config": text, "vision_config": vision, **_ids(tokenizer, "index", **media)}, processor


def _gemma4(family):
    media = {"boi": "<|image>", "eoi": "<image|>", "image": "<|image|>", "audio": "<|audio|>"}
    special = ["<|turn>", "<turn|>", "<|think|>", "<|channel>", "<channel|>", "<|video|>"]
    tokenizer = _tokenizer(special, media | {"boa": "<|audio>", "eoa": "<audio|>"}, **_GEMMA_ROLES)
    processor = hf.Gemma4Processor(
        feature_extractor=hf.Gemma4AudioFeatureExtractor(),
        image_processor=hf.Gemma4ImageProcessor(),
        tokenizer=tokenizer,
        video_processor=hf.Gemma4VideoProcessor(),
        chat_template=real_template("gemma4_v5"),
    )
    text = _text(tokenizer, 131_072, **_GEMMA_LAYERS, global_head_dim=16, hidden_size_per_layer_input=8)
    text["vocab_size_per_layer_input"] = len(tokenizer)
    vision = {**_LAYERS, "num_hidden_layers": 1, "num_key_value_heads": 2, "head_dim": 16}
    return {"text_config": text, "vision_config": vision, **_ids(tokenizer, video="<|video|>", **media)}, processor


def _glm4v(family):
    media = {"image": "<|image|>", "image_start": "<|begin_of_image|>", "image_end": "<|end_of_image|>"}
    media |= {"video": "<|video|>", "video_start": "<|begin_of_video|>", "video_end": "<|end_of_video|>"}
    special = ["<|system|>", "<|user|>", "<|assistant|>", *media.values()]
    roles = {"eos_token": "<|endoftext|>", "pad_token": "<|endoftext|>"}
    tokenizer = _tokenizer(special, {}, ["<think>", "</think>"], **roles)
    # As in GLM-4.1V's template, nothing ends a turn but the next one, and nothing shows that the model will think.
    image, video = (f"<|begin_of_{kind}|><|{kind}|><|end_of_{kind}|>" for kind in ("image", "video"))
    template = _turns("'<|' ~ role ~ '|>\n'", "", image, video)
    processor = hf.Glm4vProcessor(hf.Glm4vImageProcessor(), tokenizer, hf.Glm4vVideoProcessor(), template)
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1], "partial_rotary_factor": 0.5}
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    text = _text(tokenizer, 65_536, rope_parameters=rope)
    if family == "glm4v_moe":
        text |= {"n_routed_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    return {"text_config": text, "vision_config": vision, **_ids(tokenizer, **media)}, processor


# As Molmo2's does, this refuses a system turn, and writes all the media ahead of the first turn.
_MOLMO2_TEMPLATE = (
    "{% if messages[0].role != 'user' %}{{ raise_exception('Conversation roles must alternate') }}{% endif %}"
    "{% for part in messages[0].content if part.type != 'text' %}<|{{ part.type }}|>{% endfor %}"
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ message.content | selectattr('text') | map(attribute='text') | join(' ') }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def _molmo2(family):
    marks = {"image_start": "<im_start>", "image_end": "<im_end>", "low_res_image_start": "<low_res_im_start>"}
    marks |= {"frame_start": "<frame_start>", "frame_end": "<frame_end>"}
    special = [*_CHATML, *marks.values(), "<im_patch>", "<im_col>", "<im_low>", "<|image|>", "<|video|>"]
    tokenizer = _tokenizer(special, {}, bos_token="<|im_end|>", eos_token="<|im_end|>", pad_token="<|endoftext|>")
    processor = hf.Molmo2Processor(hf.Molmo2ImageProcessor(), hf.Molmo2VideoProcessor(), tokenizer, _MOLMO2_TEMPLATE)
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    adapter = {"hidden_size": 32, "intermediate_size": 32, "text_hidden_size": 32, "vision_feature_layer": [1, 0]}
    return {
        "text_config": _text(tokenizer, 36_864, head_dim=16),
        "vision_config": _LAYERS | heads,
        "adapter_config": adapter | heads,
        "image_patch_id": tokenizer.convert_tokens_to_ids("<im_patch>"),
        **_ids(tokenizer, **marks),
    }, processor


def _llava_next(family):
    tokenizer = _tokenizer([], {"image": "<image>"}, bos_token="<s>", eos_token="</s>", pad_token="<pad>")
    layouts = [[336, 672], [672, 336], [672, 672], [1008, 336], [336, 1008]]
    pictures = hf.LlavaNextImageProcessor(
        size={"shortest_edge": 336}, crop_size={"height": 336, "width": 336}, image_grid_pinpoints=layouts
    )
    clip = {"patch_size": 14, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    processor = hf.LlavaNextProcessor(pictures, tokenizer, chat_template=real_template("llava_next"), **clip)
    return {
        "text_config": _text(tokenizer, 32_768, model_type="llama"),
        "vision_config": {**_LAYERS, "model_type": "clip_vision_model", "image_size": 336, "patch_size": 14},
        "image_grid_pinpoints": layouts,
        **_ids(tokenizer, "index", image="<image>"),
    }, processor


def _llava_onevision(family):
    media = {"image": "<image>", "video": "<video>"}
    tokenizer = _tokenizer(_CHATML, media, eos_token="<|im_end|>", pad_token="<|endoftext|>")
    processor = hf.LlavaOnevisionProcessor(
        image_processor=hf.LlavaOnevisionImageProcessor(),
        video_processor=hf.LlavaOnevisionVideoProcessor(),
        tokenizer=tokenizer,
        num_image_tokens=729,
        vision_feature_select_strategy="full",
        chat_template=_chatml("<image>", "<video>"),
    )
    vision = {**_LAYERS, "model_type": "siglip_vision_model", "image_size": 384, "patch_size": 14}
    return {
        "text_config": _text(tokenizer, 32_768, model_type="qwen2"),
        "vision_config": vision | {"vision_use_head": False},
        **_ids(tokenizer, "index", **media),
    }, processor


def _smolvlm(family):
    media = {"image": "<image>", "fake_image": "<fake_token_around_image>", "global_image": "<global-img>"}
    tokenizer = _tokenizer(_CHATML, media, eos_token="<end_of_utterance>", pad_token="<|im_end|>")
    sizes = {"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}}
    processor = hf.SmolVLMProcessor(
        hf.SmolVLMImageProcessor(**sizes),
        tokenizer,
        hf.SmolVLMVideoProcessor(**sizes),
        image_seq_len=64,
        chat_template=real_template("smolvlm_v2"),
    )
    return {
        "text_config": _text(tokenizer, 8192, model_type="llama"),
        "vision_config": {**_LAYERS, "image_size": 512, "patch_size": 16},
        "scale_factor": 4,
        **_ids(tokenizer, image="<image>", pad="<|im_end|>"),
    }, processor


_MAKERS = {
    "internvl": _internvl,
    "gemma3": _gemma3,
    "gemma4": _gemma4,
    "glm4v": _glm4v,
    "glm4v_moe": _glm4v,
    "molmo2": _molmo2,
    "llava_next": _llava_next,
    "llava_onevision": _llava_onevision,
    "smolvlm": _smolvlm,
}


def settings_of(family):
    """The keywords for a family's config, and its processor."""
    if family not in hf.CONFIG_MAPPING:
        pytest.skip(f"transformers {hf.__version__} has no {family}")
    return _MAKERS.get(family, _qwen)(family)


def real(family, template=None):
    """A family's model and its processor. `template` names another of trl's templates."""
    settings, processor = settings_of(family)
    if template:
        processor.chat_template = real_template(template)
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(hf.AutoConfig.for_model(family, **settings)).eval()
    if family == "gemma3":
        model.generation_config.cache_implementation = "hybrid"
    with torch.no_grad():  # A trained model never writes its media placeholders.
        model.lm_head.weight[256:] = 0
    return model, processor


def saved(family, folder, template=None):
    for part in real(family, template):
        part.save_pretrained(folder)
    if family == "qwen3_5":
        (folder / "generation_config.json").unlink()
    return folder


def make_it_write(model, processor, script):
    """Has the model write this text in answer to each question, given one at a time, and then write "x" for ever."""
    tokens = processor.tokenizer.encode(script, add_special_tokens=False)
    filler = processor.tokenizer.convert_tokens_to_ids("x")
    remaining = []

    def choose(module, args, kwargs, output):
        if kwargs["input_ids"].shape[1] > 1:
            remaining[:] = tokens
        output.logits[:] = 0
        output.logits[..., remaining.pop(0) if remaining else filler] = 100

    model.register_forward_hook(choose, with_kwargs=True)

"""Each open family's real model and processor classes, on a tiny configuration with random weights."""

import real_settings
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

FAMILIES = (
    *("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "internvl", "llava_onevision", "llava_next"),
    *("llava_next_video", "video_llava", "smolvlm", "idefics3", "llava", "vipllava"),
)
# These are made from their real settings, with smaller pictures.
NEWER_FAMILIES = ("qwen3_5", "qwen3_5_moe", "gemma3", "gemma4", "glm4v", "glm4v_moe", "molmo2")
_QWEN = {
    "image": "<|image_pad|>",
    "video": "<|video_pad|>",
    "vision_start": "<|vision_start|>",
    "vision_end": "<|vision_end|>",
}
_INTERN = {"context_image": "<IMG_CONTEXT>", "video": "<video>", "start_image": "<img>", "end_image": "</img>"}
_SMOL = {
    "image": "<image>",
    "fake_image": "<fake_token_around_image>",
    "global_image": "<global-img>",
    "end_of_utterance": "<end_of_utterance>",
}
# Large weights, so that a reply depends on every token and position before it.
_SCALE = {"initializer_range": 0.3}
_VISION = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, **_SCALE}
_TILES = [[32, 64], [64, 32], [64, 64]]


def _tokenizer(special):
    vocabulary = {piece: at for at, piece in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    named = {f"{name}_token": token for name, token in special.items()}
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<eos>", pad_token="<pad>", extra_special_tokens=named
    )


def _template(image, video):
    """Writes each turn under its role, and each block where it stands, as Qwen's, InternVL's and SmolVLM's do."""
    return (
        "{% for message in messages %}{{ message['role'] }}: {% for part in message['content'] %}"
        "{% if part['type'] == 'image' %}" + image + "{% elif part['type'] == 'video' %}" + video
        + "{% else %}{{ part['text'] }}{% endif %}{% endfor %}{{ '\n' }}{% endfor %}Assistant:"
    )  # fmt: skip


# As LLaVA's do, this writes a turn's images first, then its videos, then its texts, and gives a system turn no name.
_MEDIA_FIRST_TEMPLATE = (
    "{% for message in messages %}{% if message['role'] != 'system' %}{{ message['role'] }}: {% endif %}"
    "{% for kind in ['image', 'video', 'text'] %}"
    "{% for part in message['content'] if part['type'] == kind %}"
    "{{ part['text'] ~ ' ' if kind == 'text' else '<' ~ kind ~ '>\n' }}"
    "{% endfor %}{% endfor %}{% endfor %}Assistant:"
)


def _text(tokenizer, **more):
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
    }
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id, "bos_token_id": None}
    return {"vocab_size": len(tokenizer), "max_position_embeddings": 8192, **sizes, **ids, **_SCALE, **more}


def _qwen(family):
    tokenizer = _tokenizer(_QWEN)
    is_qwen3 = family.startswith("qwen3")
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [6, 5, 5]}
    text = _text(tokenizer, rope_parameters=rope)
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64, **_SCALE}
    if is_qwen3:
        rope["mrope_interleaved"] = True
        text["head_dim"] = 32
        vision |= {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    if family == "qwen3_vl_moe":
        text |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    if family == "qwen2_vl":
        vision = {"depth": 2, "embed_dim": 32, "hidden_size": 64, "num_heads": 2, **_SCALE}
    if family == "qwen2_5_vl":
        vision |= {"fullatt_block_indexes": [1], "tokens_per_second": 2}
    ids = {f"{name}_token_id": tokenizer.convert_tokens_to_ids(token) for name, token in _QWEN.items()}
    size = {"shortest_edge": 56 * 56, "longest_edge": 168 * 168}
    pictures = hf.Qwen2VLImageProcessor(size=dict(size), patch_size=16 if is_qwen3 else 14)
    if is_qwen3:
        video = hf.Qwen3VLVideoProcessor(size=size | {"longest_edge": 400 * 400})
        kind = hf.Qwen3VLProcessor
    else:
        video = hf.Qwen2VLVideoProcessor(size=size)
        kind = hf.Qwen2VLProcessor if family == "qwen2_vl" else hf.Qwen2_5_VLProcessor
    template = _template(*(f"<|vision_start|>{_QWEN[name]}<|vision_end|>" for name in ("image", "video")))
    processor = kind(image_processor=pictures, tokenizer=tokenizer, video_processor=video, chat_template=template)
    return {"text_config": text, "vision_config": vision, **ids}, processor


def _internvl(family):
    tokenizer, size = _tokenizer(_INTERN), {"height": 32, "width": 32}
    processor = hf.InternVLProcessor(
        hf.GotOcr2ImageProcessor(size=size, max_patches=6),
        tokenizer,
        hf.InternVLVideoProcessor(size=size),
        image_seq_length=4,
        chat_template=_template("<IMG_CONTEXT>\n", "<video>\n"),
    )
    vision = {**_VISION, "image_size": [32, 32], "patch_size": [8, 8]}
    text = _text(tokenizer, model_type="qwen2")
    return {
        "text_config": text,
        "vision_config": vision,
        "image_token_id": tokenizer.context_image_token_id,
        "image_seq_length": 4,
    }, processor


def _llava(family):
    has_video = family not in ("llava", "vipllava", "llava_next")
    tokenizer = _tokenizer({"image": "<image>", **({"video": "<video>"} if has_video else {})})
    crop = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    common = {"tokenizer": tokenizer, "chat_template": _MEDIA_FIRST_TEMPLATE}
    clip = {"patch_size": 8, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    config = {"text_config": _text(tokenizer, model_type="llama"), "image_token_index": tokenizer.image_token_id}
    config["vision_config"] = {**_VISION, "model_type": "clip_vision_model", "image_size": 32, "patch_size": 8}
    if has_video:
        config["video_token_index"] = tokenizer.video_token_id
    if family not in ("llava", "vipllava", "video_llava"):
        config["image_grid_pinpoints"] = _TILES
    if family == "llava_onevision":
        size = {"height": 32, "width": 32}
        config["vision_config"] |= {"model_type": "siglip_vision_model", "vision_use_head": False}
        pictures = hf.LlavaOnevisionImageProcessor(size=size, image_grid_pinpoints=_TILES)
        video = hf.LlavaOnevisionVideoProcessor(size=size)
        full = {"num_image_tokens": 16, "vision_feature_select_strategy": "full"}
        return config, hf.LlavaOnevisionProcessor(image_processor=pictures, video_processor=video, **full, **common)
    if family == "video_llava":  # Its checkpoints ship no chat template.
        pictures, video = hf.VideoLlavaImageProcessor(**crop), hf.VideoLlavaVideoProcessor(**crop)
        return config, hf.VideoLlavaProcessor(pictures, video, tokenizer, **clip)
    if family == "vipllava":
        config["vision_feature_layers"] = [-2, -1]
    if family in ("llava", "vipllava"):
        return config, hf.LlavaProcessor(image_processor=hf.CLIPImageProcessor(**crop), **clip, **common)
    pictures = hf.LlavaNextImageProcessor(image_grid_pinpoints=_TILES, **crop)
    if family == "llava_next":
        return config, hf.LlavaNextProcessor(image_processor=pictures, **clip, **common)
    return config, hf.LlavaNextVideoProcessor(hf.LlavaNextVideoVideoProcessor(**crop), pictures, **clip, **common)


def _smolvlm(family):
    tokenizer = _tokenizer(_SMOL)
    sizes = {"size": {"longest_edge": 96}, "max_image_size": {"longest_edge": 32}}
    common = {"tokenizer": tokenizer, "image_seq_len": 4, "chat_template": _template("<image>", "<video>")}
    if family == "smolvlm":
        processor = hf.SmolVLMProcessor(
            hf.SmolVLMImageProcessor(**sizes), video_processor=hf.SmolVLMVideoProcessor(**sizes), **common
        )
    else:
        processor = hf.Idefics3Processor(hf.Idefics3ImageProcessor(**sizes), **common)
    ids = {"image_token_id": tokenizer.image_token_id, "pad_token_id": tokenizer.pad_token_id}
    vision = {**_VISION, "image_size": 32, "patch_size": 8}
    return {
        "text_config": _text(tokenizer, model_type="llama"),
        "vision_config": vision,
        "scale_factor": 2,
        **ids,
    }, processor


def _newer(family):
    settings, processor = real_settings.settings_of(family)
    text, vision = settings["text_config"], settings["vision_config"]
    vision |= _SCALE
    if family.startswith("gemma"):
        # The window is shorter than a prompt, and a reply outgrows it too. A tied head would only repeat its input.
        text |= {"sliding_window": 10, "tie_word_embeddings": False}
        settings["tie_word_embeddings"] = False
    if family == "gemma3":
        vision["image_size"] = 56
        settings["mm_tokens_per_image"] = 4
        pictures = hf.Gemma3ImageProcessor(size={"height": 56, "width": 56})
        processor = hf.Gemma3Processor(pictures, processor.tokenizer, processor.chat_template, image_seq_length=4)
    elif family == "gemma4":
        # As in the small checkpoints, the last layers use the keys of earlier ones.
        text |= {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "layer_types": 2 * text["layer_types"]}
        text["use_bidirectional_attention"] = "vision"
        processor.image_processor.max_soft_tokens = 70
    elif family.startswith(("qwen", "glm")):
        processor.image_processor.size = hf.image_utils.SizeDict(shortest_edge=56 * 56, longest_edge=168 * 168)
        processor.video_processor.size = hf.image_utils.SizeDict(shortest_edge=56 * 56, longest_edge=300 * 300)
    if family.startswith("qwen"):
        processor.chat_template = real_settings.real_template("qwen3_5_nothink")
    return settings, processor


def tiny(family, seed=0):
    """A family's model and its processor."""
    makers = {"qwen": _qwen, "intern": _internvl, "llava": _llava, "smol": _smolvlm, "idefics": _smolvlm}
    make = _newer if family in NEWER_FAMILIES else next(make for name, make in makers.items() if name in family)
    settings, processor = make(family)
    torch.manual_seed(seed)
    config = hf.AutoConfig.for_model(family, **settings)
    loader = (
        hf.VideoLlavaForConditionalGeneration if family == "video_llava" else hf.AutoModelForImageTextToText.from_config
    )
    model = loader(config).eval()
    # With many end tokens, the rows of a batch end at different steps. Qwen2.5-VL's checkpoints have a penalty.
    tokenizer = processor.tokenizer
    model.generation_config = hf.GenerationConfig(
        eos_token_id=[tokenizer.eos_token_id, *range(12)], pad_token_id=tokenizer.pad_token_id
    )
    model.generation_config.repetition_penalty = 1.3 if family == "qwen2_5_vl" else None
    if family == "gemma3":  # Its projector starts as zeros, and would make every picture look the same.
        torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    with torch.no_grad():  # A trained model never writes its media placeholders.
        model.lm_head.weight[256:] = 0
    return model, processor


def saved(family, folder, seed=0):
    for part in tiny(family, seed):
        part.save_pretrained(folder)
    return folder

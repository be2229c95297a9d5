"""A request as the text of a chat, written by the checkpoint's own template.

Some templates drop or refuse a system turn, and LLaVA's move every picture to the front of its turn. Nothing in a
checkpoint says so. A template is therefore tried on marker texts first, and worked around where it would lose anything.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import TemplateError

from embench.errors import ItemError
from embench.media.views import View
from embench.models.layout import arrange
from embench.types import Request

# One element of a message's content, in transformers' form.
Block = dict[str, str]

# For checkpoints that ship no chat template, such as Video-LLaVA's. It has no system turn.
_PLAIN_TEMPLATE = (
    "USER: {% for part in messages[-1].content %}"
    "{{ part.text if part.type == 'text' else '<' ~ part.type ~ '>\n' }}{% endfor %} ASSISTANT:"
)
# The line break is escaped by a template that prints a list of blocks where it expects a string, which gives it away.
_FIRST_MARKER = "first\nmarker"
_SECOND_MARKER = "second\nmarker"


def _text(text: str) -> Block:
    return {"type": "text", "text": text}


def _apply_template(processor: Any, messages: list[dict[str, Any]], **variables: Any) -> str:
    template = None if processor.chat_template else _PLAIN_TEMPLATE
    chat: str = processor.apply_chat_template(messages, chat_template=template, tokenize=False, **variables)
    return chat


def _render(processor: Any, content: list[Block], system: str | list[Block] | None = None, **variables: Any) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": content}]
    if system is not None:
        messages.insert(0, {"role": "system", "content": system})
    # transformers warns of any variable that the template does not name.
    named = {name: value for name, value in variables.items() if name in str(processor.chat_template)}
    return _apply_template(processor, messages, add_generation_prompt=True, **named)


def sample_chat(processor: Any, **variables: Any) -> str:
    """A chat of one question, to see what the template's variables do. Empty if the template refuses it."""
    try:
        return _render(processor, [_text(_FIRST_MARKER)], **variables)
    except (TemplateError, TypeError, ValueError):
        return ""


def after_reply(processor: Any) -> str:
    """What the template writes from the end of a reply to the next question. Empty if it refuses such a chat."""
    messages = [
        {"role": "user", "content": [_text("?")]},
        {"role": "assistant", "content": [_text(_FIRST_MARKER)]},
        {"role": "user", "content": [_text(_SECOND_MARKER)]},
    ]
    try:
        chat = _apply_template(processor, messages)
    except (TemplateError, TypeError, ValueError):
        return ""
    return chat.partition(_FIRST_MARKER)[2].partition(_SECOND_MARKER)[0]


def _try_markers(processor: Any, content: list[Block], system: str | list[Block] | None = None) -> str | None:
    """What the template writes between the two markers. None if it refuses the chat or loses a marker."""
    try:
        chat = _render(processor, content, system)
    except (TemplateError, TypeError, ValueError):
        return None
    _, _, after_first = chat.partition(_FIRST_MARKER)
    between, second, _ = after_first.partition(_SECOND_MARKER)
    return between if second else None


def _system_content(processor: Any, system: str, media: list[Block]) -> str | list[Block] | None:
    """The system message in a form that the template keeps: as blocks, or as a string. None if it keeps neither."""
    content = [*media, _text(_SECOND_MARKER)]
    if _try_markers(processor, content, [_text(_FIRST_MARKER)]) is not None:
        return [_text(system)]
    if _try_markers(processor, content, _FIRST_MARKER) is not None:
        return system
    return None


def _keeps_order(processor: Any, kind: str) -> bool:
    """Whether the template leaves an "image" or a "video" where it stands between two texts."""
    first, second = _text(_FIRST_MARKER), _text(_SECOND_MARKER)
    between = _try_markers(processor, [first, {"type": kind}, second])
    return between is not None and between != _try_markers(processor, [first, second])


def _placeholder(processor: Any, kind: str) -> str:
    """The text that the template writes for an "image" or a "video"."""
    marker = _text(_FIRST_MARKER)
    start_of_turn = _render(processor, [marker]).partition(_FIRST_MARKER)[0]
    with_medium = _render(processor, [{"type": kind}, marker]).partition(_FIRST_MARKER)[0]
    if with_medium == start_of_turn or not with_medium.startswith(start_of_turn):
        raise ItemError(f"the model's chat template cannot place the {kind} within the text; put the media first")
    return with_medium.removeprefix(start_of_turn)


def _puts_media_before_the_turn(processor: Any) -> bool:
    """Whether the template writes all media ahead of the user's turn, as Molmo2's does."""
    text_alone = sample_chat(processor)
    with_image = _render(processor, [{"type": "image"}, _text(_FIRST_MARKER)])
    has_turn = not text_alone.startswith(_FIRST_MARKER)
    return has_turn and with_image != text_alone and with_image.endswith(text_alone)


def _is_usual_layout(content: list[Block]) -> bool:
    """Whether it is at most one video, then images, then one text. Templates are written for that layout."""
    kinds = [block["type"] for block in content]
    return "video" not in kinds[1:] and "text" not in kinds[:-1]


def _in_order(processor: Any, content: list[Block]) -> list[Block]:
    """The content, as one text with the placeholders written in if the template would move its media."""
    kinds = {block["type"] for block in content} - {"text"}
    if _is_usual_layout(content) or all(_keeps_order(processor, kind) for kind in kinds):
        return content
    placeholders = {kind: _placeholder(processor, kind) for kind in kinds}
    pieces = [block["text"] if block["type"] == "text" else placeholders[block["type"]] for block in content]
    return [_text("".join(pieces))]


def _blocks(view: View) -> list[Block]:
    if view.form == "video":
        return [{"type": "video"}]
    return [{"type": "image"} for _ in view.images]


def _starting_with(text: str, content: list[Block]) -> list[Block]:
    if content[0]["type"] == "text":
        return [_text(text + content[0]["text"]), *content[1:]]
    return [_text(text), *content]


def _with_system_text(processor: Any, system: str, content: list[Block]) -> list[Block]:
    """The content, with the system message at the start of the user's turn."""
    if content[-1]["type"] == "text" and _is_usual_layout(content) and _puts_media_before_the_turn(processor):
        return [*content[:-1], *_starting_with(f"{system}\n\n", content[-1:])]
    return _starting_with(f"{system}\n\n", content)


def lacks_start_token(processor: Any, chat: str) -> bool:
    """Whether the tokenizer is to add its special tokens. Some templates write the start token themselves."""
    start_token = processor.tokenizer.bos_token
    return not (start_token and chat.startswith(start_token))


def write_chat(
    processor: Any, request: Request, views: Sequence[View], variables: Mapping[str, Any] | None = None
) -> str:
    """The chat up to the start of the model's turn, with a placeholder for each image and video.

    Args:
        processor: The checkpoint's processor, which holds its chat template.
        request: A finished request.
        views: The request's media.
        variables: The template's own variables, such as `enable_thinking`.
    """
    content: list[Block] = []
    for piece in arrange(request, [_blocks(view) for view in views]):
        content += [_text(piece)] if isinstance(piece, str) else piece
    system = None
    if request.system:
        media = [block for block in content if block["type"] != "text"]
        system = _system_content(processor, request.system, media)
        if system is None:
            content = _with_system_text(processor, request.system, content)
    return _render(processor, _in_order(processor, content), system, **(variables or {}))

"""What embench is measured against. This file runs in the peers' own environment, and imports nothing of embench."""

import base64
import json
import statistics
import sys
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any


def _decord(threads: int, path: str, indices: list[int]) -> Any:
    import decord

    return decord.VideoReader(path, num_threads=threads).get_batch(indices).asnumpy()


def _torchcodec(mode: str, threads: int, path: str, indices: list[int]) -> Any:
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, seek_mode=mode, num_ffmpeg_threads=threads, dimension_order="NHWC")
    return decoder.get_frames_at(indices).data.numpy()


def _opencv(seek: bool, path: str, indices: list[int]) -> Any:
    import cv2

    capture, frames, at = cv2.VideoCapture(path), [], 0
    for index in indices:
        if seek:
            capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        else:
            for _ in range(index - at):
                capture.grab()
        frames.append(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB))
        at = index + 1
    return frames


DECODERS: dict[str, Callable[[str, list[int]], Any]] = {
    **{
        f"torchcodec, {mode}, threads={n}": partial(_torchcodec, mode, n)
        for mode in ("exact", "approximate")
        for n in (0, 1, 2)
    },
    **{f"decord, threads={n}": partial(_decord, n) for n in (0, 2)},
    **{f"OpenCV, {'seeking' if seek else 'grabbing'}": partial(_opencv, seek) for seek in (True, False)},
}


def video(path: str, listed: str, repeats: str) -> None:
    """Tries each decoder's settings once, then times the two quickest. Prints the best, with its frames' checksums."""
    import cv2  # noqa: F401 - no import is timed
    import torchcodec.decoders  # noqa: F401

    indices = json.loads(listed)

    def seconds(name: str) -> float:
        start = time.perf_counter()
        DECODERS[name](path, indices)
        return time.perf_counter() - start

    quickest = sorted(DECODERS, key=seconds)[:2]
    best, name = min((statistics.median(seconds(name) for _ in range(int(repeats))), name) for name in quickest)
    print(json.dumps([best, name, [zlib.crc32(frame.tobytes()) for frame in DECODERS[name](path, indices)]]))


def evalscope(data: str, url: str, out: str) -> None:
    from evalscope import TaskConfig, run_task

    source = {"local_path": data, "subset_list": ["real_world"]}
    run_task(
        TaskConfig(
            model="m",
            eval_type="openai_api",
            api_url=url,
            api_key="EMPTY",
            datasets=["measure_bench"],
            dataset_args={"measure_bench": source},
            eval_batch_size=32,
            collect_perf=False,
            work_dir=out,
        )
    )


def bare(data: str, url: str, decoder: str) -> None:
    """The least that answers the questions: decode and encode each clip once, and send. Nothing is stored or scored."""
    import cv2
    import numpy as np
    import openai

    client, rows = openai.OpenAI(base_url=url, api_key="EMPTY"), json.loads(Path(data, "data/shape.json").read_text())

    def ask(content: Any) -> Any:
        return client.chat.completions.create(model="m", messages=[{"role": "user", "content": content}])

    with ThreadPoolExecutor(32) as pool:
        sent = []
        for path in sorted(Path(data).rglob("*.mp4")):
            length = int(cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT))
            frames = DECODERS[decoder](str(path), np.linspace(0, length - 1, 16).astype(int).tolist())
            jpegs = (
                cv2.imencode(".jpg", cv2.cvtColor(each, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
                for each in frames
            )
            parts = [
                {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{base64.b64encode(each).decode()}"}}
                for each in jpegs
            ]
            sent += [
                pool.submit(ask, [*parts, {"type": "text", "text": row["question"]}])
                for row in rows.values()
                if row["key"] == path.stem
            ]
        for each in sent:
            each.result()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

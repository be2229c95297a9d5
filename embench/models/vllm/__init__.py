"""`vllm:ID_OR_FOLDER`: a local model on vLLM's engine, asked exactly as `hf:` asks it."""

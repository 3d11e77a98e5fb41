# `make reproduce`: the job writes its own training calls, and a small model learns from them. Sized for two cores.
model: HuggingFaceTB/SmolLM2-135M
tools: [calculator]
corpus:
  limit: 2000
  shard_docs: 50
cluster:
  workers: 2

finetune:
  batch_size: 8
  micro_batch_size: 8
  learning_rate: 2.0e-4
  checkpoint_steps: 60

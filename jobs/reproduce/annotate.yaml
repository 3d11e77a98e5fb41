# `make reproduce`, first stage: the job writes its own training calls. Sized for two cores.
model: HuggingFaceTB/SmolLM2-135M
tools: [calculator]
corpus:
  limit: 2000
  shard_docs: 50
cluster:
  workers: 2

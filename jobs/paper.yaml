# The paper's set-up: GPT-J, its five tools, its sampling and its thresholds, up to 25,000 calls a tool.
# Sized for cluster.yaml. Put in your own bucket: the paper read a subset of CCNet.
input: s3://YOUR-BUCKET/ccnet/
out: s3://YOUR-BUCKET/runs/paper
model: EleutherAI/gpt-j-6b
recipe: paper
index: wikipedia-kilt-doc  # pyserini's prebuilt index, which each node that needs it downloads

engine:
  kind: vllm

cluster:
  gpu: true
  workers: 64

tools:
  calculator:
    target: 25000
    cap: 25000
    pool: {actors: 2, num_cpus: 1, resources: {tools: 1}}
  calendar:
    target: 25000
    cap: 25000
    pool: {num_cpus: 1, resources: {tools: 1}}
  wikisearch:
    target: 25000
    cap: 25000
    pool: {actors: 24, num_cpus: 1, resources: {tools: 1}}
  qa:
    target: 25000
    cap: 25000
    options: {num_gpus: 0.1}  # beside each engine, on its GPU
  mt:  # NLLB's weights are for non-commercial use
    target: 25000
    cap: 25000
    options: {num_gpus: 0.1}

# `python jobs/finetune.py jobs/paper.yaml`: the paper's appendix B, on eight GPUs. FSDP stands in for its ZeRO-3.
# Saving a checkpoint takes about 100 GB of host memory, so give cluster.yaml a larger GPU node for this job.
finetune:
  out: s3://YOUR-BUCKET/models/paper
  workers: 8
  max_tokens: 1024
  batch_size: 128
  micro_batch_size: 4
  learning_rate: 1.0e-5
  schedule: constant_with_warmup  # the paper names no decay
  warmup: 0.1
  steps: 2000
  checkpoint_steps: 500
  mask_results: false  # the paper mentions no masking
  gradient_checkpointing: true

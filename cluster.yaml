# For Ray's launcher on AWS: `ray up cluster.yaml`, from the root of this checkout. See docs/cluster.md.
cluster_name: toolformer
max_workers: 68
upscaling_speed: 8.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  head_image: rayproject/ray:2.61.0-py314
  worker_image: rayproject/ray:2.61.0-py314-gpu
  container_name: toolformer
  pull_before_run: true

head_node_type: head

available_node_types:
  head:  # on demand, as it runs the driver; its disk holds nothing that a resume needs
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.2xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3}

  gpu:  # one L40S of 48 GB a node, so a pre-emption costs one worker
    min_workers: 0
    max_workers: 64
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6e.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      # Unlike the head, workers get no role from the launcher. This one must read and write your bucket.
      IamInstanceProfile: &role {Name: toolformer-worker}
      BlockDeviceMappings: *disk

  tools:  # on demand: every worker waits for these actors
    min_workers: 0
    max_workers: 4
    resources: {CPU: 32, tools: 32}
    node_config:
      InstanceType: m7i.8xlarge
      IamInstanceProfile: *role
      BlockDeviceMappings: *disk

# These serve to install the dependencies. `toolformer submit` ships the current code with each job.
file_mounts:
  ~/toolformer/pyproject.toml: ./pyproject.toml
  ~/toolformer/README.md: ./README.md
  ~/toolformer/toolformer_ray: ./toolformer_ray
  ~/toolformer/tools: ./tools
  ~/toolformer/jobs: ./jobs
rsync_exclude: ["**/__pycache__"]

setup_commands:
  # From a copy, since Docker makes the folder of the mounts as root, and a build writes there.
  - cp -r ~/toolformer/. /tmp/toolformer && pip install '/tmp/toolformer[vllm,search,mt,mcp]'

# The Jobs API stays on the head's loopback: reach it with `ray dashboard cluster.yaml`.
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

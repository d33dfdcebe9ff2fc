# A Ray cluster on AWS: a head node that runs no jobs, and GPU workers that start and stop on demand.
# Fill in the three REPLACE values, then see docs/clusters.md.
cluster_name: landa
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  # The launcher reaches the head by its private address, so run it from inside the network.
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # No trial and no embedding runs here. The images, the cache and the ledger are on its disk.
    resources: {CPU: 0}
    node_config: &machine
      InstanceType: m6i.2xlarge
      # An Ubuntu machine image with NVIDIA's driver 580 or later, and Python 3.11 or later.
      ImageId: ami-REPLACE
      SubnetIds: [subnet-REPLACE]
      # The group should allow traffic between its members, and SSH from your network only. If you
      # give no group, the launcher creates one that allows SSH from anywhere.
      SecurityGroupIds: [sg-REPLACE]
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu_worker:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      <<: *machine
      InstanceType: g6.2xlarge
      # If a worker is pre-empted, only its running trials are repeated. Delete the next line to
      # use on-demand instances.
      InstanceMarketOptions: {MarketType: spot}

# Run the launcher from the checkout: every node then installs the same code. It hashes all that is
# listed here, whatever the exclusions, so do not list the checkout itself, with its .venv and data.
file_mounts:
  ~/landa/landa: landa
  ~/landa/harness: harness
  ~/landa/sweeps: sweeps
  ~/landa/pyproject.toml: pyproject.toml
  ~/landa/constraints.txt: constraints.txt
  ~/landa/README.md: README.md
cluster_synced_files: []
# This also applies to `ray rsync-down`, so it must not match a sweep's results.
rsync_exclude: [__pycache__]
rsync_filter: []

setup_commands:
  # A new Ubuntu machine updates itself, and holds apt's locks meanwhile.
  - cloud-init status --wait || true
  - >-
    timeout 900 sh -c 'until sudo apt-get update &&
    sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv; do sleep 10; done'
  # The versions are pinned, since a worker that starts days later must have the head's Ray.
  - >-
    python3 -m venv ~/venv && ~/venv/bin/pip install
    --constraint ~/landa/constraints.txt --editable "$HOME/landa[cluster]"
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --num-cpus=0 --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config="$HOME/ray_bootstrap_config.yaml"
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_worker_niceness=0
    ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats

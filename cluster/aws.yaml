# 4 x 8 GPUs for Ray's VM launcher:  ray up --disable-usage-stats cluster/aws.yaml
# Set the image, the zone, the machine image and the NFS server, and deploy aws-roles.yaml first.
cluster_name: csj-ray
auth_mode: token # `ray up` makes ~/.ray/auth_token, and sends it to every machine
max_workers: 6

provider:
  type: aws # its security group lets in SSH alone
  region: us-west-2
  availability_zone: us-west-2a # one zone, for the gradients' sake
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/csj-ray:0.1.0
  container_name: csj-ray
  run_options:
    - --volume=/shared:/shared
    - --ulimit=nofile=65536:65536
    - --env=NVIDIA_VISIBLE_DEVICES=all

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # it runs the driver, and does not decode
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &machine-image ami-REPLACE # Ubuntu with Docker, NFS, and NVIDIA's driver and toolkit
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
      IamInstanceProfile: {Name: csj-ray-head}
  gpu:
    min_workers: 4
    max_workers: 4
    resources: {CPU: 96, GPU: 8}
    node_config:
      InstanceType: p4d.24xlarge
      ImageId: *machine-image
      BlockDeviceMappings: &disk # half of it may hold a copy of a frame cache that is on S3
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 1000, VolumeType: gp3, Iops: 16000, Throughput: 1000}}
      IamInstanceProfile: &worker-role {Name: csj-ray-worker}
  decode:
    min_workers: 2
    max_workers: 2
    resources: {CPU: 64}
    node_config:
      InstanceType: c6i.16xlarge
      ImageId: *machine-image
      BlockDeviceMappings: *disk
      IamInstanceProfile: *worker-role

initialization_commands:
  - sudo mkdir -p /shared
  - mountpoint -q /shared || sudo mount -t nfs4 nfs.example.com:/ /shared
setup_commands: [] # the launcher's default would install a nightly Ray
head_setup_commands:
  - pip install --user boto3 # for the autoscaler

# These machines are the launcher's own, so `ray stop` ends nobody else's processes.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

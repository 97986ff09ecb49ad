# One image for every machine. From the repository's root:
#   docker build -f cluster/Dockerfile -t REGISTRY/csj-ray:0.1.0 [--build-arg CUDA=cu126] .
# torch brings its own CUDA libraries, so a host needs only NVIDIA's driver and container toolkit.
FROM python:3.14-slim-trixie

# torch's build:
#   cu132  needs driver 580 or later, and runs on Turing (T4) to Blackwell
#   cu126  needs driver 525 or later, and runs on Maxwell to Hopper, so on a V100 too;
#          torch 2.14 is the last that has it
#   cpu    for machines that only decode
ARG CUDA=cu132

# KubeRay's probes call wget, the VM launcher copies files with rsync and reaches workers by ssh, and
# torch calls a compiler at run time, to compile the training step.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 csj

# The constraints only fix versions: nothing of the `dev` extra is installed. torch is at its
# tested version, or else at the last one that has this build.
ENV PIP_NO_CACHE_DIR=1
WORKDIR /opt/csj-ray
COPY constraints.txt .
RUN sed 's/^torch==/torch<=/' constraints.txt >/opt/constraints.txt \
    && pip install -c /opt/constraints.txt --no-deps torch --index-url "https://download.pytorch.org/whl/$CUDA" \
    && pip install -c /opt/constraints.txt torch --extra-index-url "https://download.pytorch.org/whl/$CUDA"
COPY . .
RUN pip install -c /opt/constraints.txt . && rm -rf build csj_ray.egg-info

# GKE mounts the driver under /usr/local/nvidia, and does not put it on any path.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

# Even with usage statistics off, Ray posts one report, unless it has no URL for it.
ENV RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=none \
    RAY_JOB_STOP_WAIT_TIME_S=130
USER 1000

"""The figures that a node leaves after pretraining with CSJ."""

from PIL import Image

from csj_ray.methods.csj.figures.lccd import draw_lccd
from csj_ray.methods.csj.figures.puzzle import Jigsaw, draw_puzzle
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.nodes.figures import keep_figure, some_videos
from csj_ray.nodes.job import Job
from csj_ray.sampling.video_set import VideoSet
from csj_ray.training.worker import Worker

PUZZLE_FRAMES, LCCD_VIDEOS = 8, 2


def keep_figures(job: Job, worker: Worker, task: CsjTask, videos: VideoSet) -> None:
    def jigsaws(count: int) -> dict[str, Jigsaw]:
        return {
            video.file.name: Jigsaw.of(video, job.config.clip, task.config, seed)
            for seed, video in enumerate(some_videos(videos, count))
        }

    def puzzle() -> Image.Image:
        ((name, jigsaw),) = jigsaws(1).items()
        return draw_puzzle(jigsaw, name, PUZZLE_FRAMES)

    if "direct" not in task.tasks:  # its puzzles have no cuboids
        keep_figure(job, worker, "puzzle", puzzle)
    if "lccd" in task.tasks:
        keep_figure(job, worker, "lccd", lambda: draw_lccd(task, jigsaws(LCCD_VIDEOS)))

"""The files that are taken for videos, by their names, and the formats that FFmpeg may find."""

# By FFmpeg's name for each format. All are self-contained: playlists and scripts name other files.
_SUFFIXES = {
    "mov": "mp4 m4v mov qt 3gp 3gpp 3g2 3gp2 f4v mj2 ismv mp4v mpeg4",
    "avi": "avi divx xvid amv",
    "matroska": "mkv webm mk3d",
    "mpegts": "ts mts m2ts m2t trp tod",
    "mpeg": "mpg mpeg mpe m2p vob vro evo mod",
    "mpegvideo": "m1v m2v mpv",
    "asf": "wmv asf dvr-ms",
    "ogg": "ogv ogm",
    "rm": "rm rmvb",
    "dv": "dv dif",
    "h264": "h264 avc",
    "hevc": "h265 hevc",
    "vvc": "h266 vvc",
    "mjpeg": "mjpeg mjpg",
    "yuv4mpegpipe": "y4m",
    "dhav": "dav",
    "dirac": "drc",
    "dnxhd": "dnxhd dnxhr",
    "vc1test": "rcv",
    "bink": "bik",
    "flic": "flc fli",
    "film_cpk": "cpk",
    "ipmovie": "mve",
    "vivo": "viv",
    "wsvqa": "vqa",
}
_OWN_NAMES = (
    "4xm apng apv cdxl cine dxa flv gif gxf h261 h263 ifv ivf ivr lxf moflex mtv mxf mxg nsv nut "
    "nuv obu pmp pva r3d rl2 roq ser smk swf thp ty usm vc1 wtv yop"
)
_SUFFIXES |= {name: name for name in _OWN_NAMES.split()}
# Other formats that are found under those suffixes, or in files that are named one by one.
_ALSO = "av1 avs2 avs3 cavsvideo evc hxvs jpeg_pipe live_flv m4v mpjpeg smjpeg webp_anim"
_SOUND = "aac flac mp3 wav"  # so that they can be reported as such

FORMATS = ",".join([*_SUFFIXES, *_ALSO.split(), *_SOUND.split()])
SUFFIXES = sorted(" ".join(_SUFFIXES.values()).split())
NUMERIC_SUFFIXES = ["264", "265", "266"]  # kept apart, since in a list they look like decimals

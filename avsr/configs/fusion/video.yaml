mode: video

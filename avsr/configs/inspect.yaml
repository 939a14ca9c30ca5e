defaults:
  - common
  - weights
  - _self_
  - fusion: best
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model: ???
device: auto # cpu, cuda or cuda:N
input: ??? # one recording
start: 0 # and the seconds of it to draw, 30 at most
end: null
text: null # what was said, so that the wrong words are marked
mouth_only: null # whether the picture is just the mouth; null is as in training
out: null # a .png, .svg or .pdf file; null is the input's name with .inspection.png, in this folder
video: null # an .mp4 file to write, with the mouth's box, the lips' contour and captions
overwrite: false # replace that file

noise:
  file: null # to mix in
  snr: null # in dB

hydra:
  help:
    header: Draw why the recogniser chose its words for one recording.

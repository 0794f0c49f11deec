# Builds the programs that the manual profiles. Copy this folder elsewhere, and run `make` there.
CFLAGS = -O2 -g -D_GNU_SOURCE

all: wordfreq shop deadlock big_frame

/* Encodes a few tiny frames with x264, briefly enough to single-step. */
#include <stdint.h>

#include <x264.h>

enum { SIDE = 16, FRAMES = 2 };

static x264_t *encoder;
static x264_picture_t picture;

static void open_encoder(void)
{
    x264_param_t parameters;
    x264_param_default_preset(&parameters, "veryfast", "zerolatency");
    parameters.i_width = parameters.i_height = SIDE;
    parameters.i_threads = 1;
    parameters.i_log_level = X264_LOG_NONE;
    encoder = x264_encoder_open(&parameters);
    x264_picture_alloc(&picture, X264_CSP_I420, SIDE, SIDE);
}

/* Opening takes millions of steps. The loader runs this before the entry, where stepping starts. */
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = open_encoder;

static void draw(int frame)
{
    for (int plane = 0; plane < 3; plane++)
        for (int i = 0; i < SIDE * SIDE / (plane ? 4 : 1); i++)
            picture.img.plane[plane][i] = (i % SIDE + frame) * (i / SIDE + plane) / 3;
}

int main(void)
{
    for (int frame = 0; frame < FRAMES; frame++) {
        x264_picture_t encoded;
        x264_nal_t *units;
        int unit_count;
        draw(frame);
        picture.i_pts = frame;
        if (!encoder || x264_encoder_encode(encoder, &units, &unit_count, &picture, &encoded) < 0)
            return 1;
    }
    return 0;
}

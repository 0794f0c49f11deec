executable('wordfreq', 'wordfreq.c')

#include "support/unit.h"

#include <sys/mman.h>

#include "sample/signal/mail_reader.h"

enum { USED_BLOCKS = 12 };

static struct mailbox *new_mailbox(void)
{
    void *memory = mmap(NULL, sizeof(struct mailbox), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(memory != MAP_FAILED);
    struct mailbox *mailbox = memory;
    mailbox->version = MAILBOX_VERSION;
    mailbox->taken[0] = 1;
    return mailbox;
}

static void post_note(struct mailbox *mailbox, uint32_t first, uint32_t second, const char *text)
{
    struct mailbox_block *head = &mailbox->blocks[first], *tail = &mailbox->blocks[second];
    memcpy(head->bytes, &(struct mail){MAIL_NOTE}, head->size = sizeof(struct mail));
    memcpy(tail->bytes, text, tail->size = strlen(text));
    head->next = second;
    head->before = atomic_exchange(&mailbox->latest, first);
    mailbox->taken[0] |= 1U << first | 1U << second;
}

TEST(messages_come_in_the_order_of_posting_and_free_their_blocks)
{
    AUTO(mail_reader_deinit) struct mail_reader reader = {new_mailbox()};
    struct mail_message message;
    post_note(reader.mailbox, 5, 2, "one");
    post_note(reader.mailbox, 1, 7, "two");
    reader.mailbox->taken[0] |= 1 << 3; /* its sender was killed */
    mail_reader_collect(&reader);
    assert_true(mail_reader_next(&reader, &message));
    assert_string_equal((const char *)message.body, "one");
    assert_true(mail_reader_next(&reader, &message));
    assert_string_equal((const char *)message.body, "two");
    assert_false(mail_reader_next(&reader, &message));
    assert_int_equal(reader.mailbox->taken[0], 1 | 1 << 3);
    munmap(reader.mailbox, sizeof *reader.mailbox);
}

static uint32_t random_link(uint64_t *seed)
{
    return random_below(seed, 4) ? random_below(seed, USED_BLOCKS) : random_below(seed, 1U << 31);
}

static void scribble(struct mailbox *mailbox, uint64_t *seed)
{
    for (struct mailbox_block *at = mailbox->blocks; at != mailbox->blocks + USED_BLOCKS; at++) {
        struct mail mail = {random_below(seed, MAIL_KINDS + 1)};
        memset(mail.name, 'x', sizeof mail.name);
        for (size_t i = 0; i < MAILBOX_RANGES; i++)
            mail.capture.ranges[i].size = random_below(seed, 300) - 10;
        memcpy(at->bytes, &mail, sizeof mail);
        at->size = random_below(seed, 20) ? random_below(seed, 1000) : UINT32_MAX;
        at->next = random_link(seed);
        at->before = random_link(seed);
    }
    mailbox->latest = random_link(seed);
}

TEST(whatever_the_program_writes_a_message_keeps_its_promises)
{
    AUTO(mail_reader_deinit) struct mail_reader reader = {new_mailbox()};
    uint64_t seed = 6, captures = 0;
    for (int round = 0; round < 2000; round++) {
        scribble(reader.mailbox, &seed);
        mail_reader_collect(&reader);
        for (struct mail_message message; mail_reader_next(&reader, &message);) {
            const struct mail *mail = message.mail;
            unsigned __int128 size = 0;
            for (size_t i = 0; mail->kind == MAIL_CAPTURE && i < MAILBOX_RANGES; i++)
                size += mail->capture.ranges[i].size;
            assert_true(mail->kind < MAIL_KINDS && size <= message.body_size);
            assert_true(memchr(mail->name, 0, sizeof mail->name) &&
                        !message.body[message.body_size]);
            captures += mail->kind == MAIL_CAPTURE;
        }
    }
    assert_true(captures > 20 && reader.mailbox->lost_notices > 20);
    munmap(reader.mailbox, sizeof *reader.mailbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_come_in_the_order_of_posting_and_free_their_blocks),
        cmocka_unit_test(whatever_the_program_writes_a_message_keeps_its_promises),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support/unit.h"

#include "target/address_space.h"

enum { PAGES = 64, IMAGES = 3 };

TEST(regions_agree_with_a_table_of_pages)
{
    struct images images;
    struct system system = system_of_the_past(NULL, 0);
    images_init(&images, &system, NULL);
    uint32_t numbers[IMAGES];
    for (int i = 0; i < IMAGES; i++)
        numbers[i] = images_add_jit(&images, i);
    struct address_space space = {&images}, child = {&images};
    struct code_region truth[PAGES] = {0};
    uint64_t seed = 6;
    for (int round = 0; round < 5000; round++) {
        struct code_region region = {.start = random_below(&seed, PAGES)};
        region.end = region.start + 1 + random_below(&seed, MIN(PAGES - region.start, 9));
        region.load_bias = random_below(&seed, 2);
        region.image = numbers[random_below(&seed, IMAGES)];
        if (round % 5 == 4) {
            region = (struct code_region){region.start, region.end};
            address_space_remove(&space, region.start, region.end);
        } else {
            address_space_add(&space, region);
        }
        address_space_inherit(&child, &space);
        for (uint64_t page = 0; page < PAGES; page++) {
            if (page >= region.start && page < region.end)
                truth[page] = region;
            const struct code_region *found = address_space_find(&child, page);
            assert_int_equal(found ? found->image : IMAGE_NONE, truth[page].image);
            assert_int_equal(found ? found->load_bias : 0, truth[page].load_bias);
        }
    }
    address_space_clear(&space);
    address_space_clear(&child);
    assert_int_equal(images.unused.count, IMAGES);
    images_deinit(&images);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(regions_agree_with_a_table_of_pages)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Builds and drops trees of strings, and does little but allocate. Takes a number of threads.
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

struct Node {
    std::map<std::string, std::unique_ptr<Node>> children;
    std::vector<int> numbers;
};

static std::unique_ptr<Node> grow(int depth, unsigned &random)
{
    auto node = std::make_unique<Node>();
    for (int i = 0; i < 4 && depth; i++) {
        random = random * 1664525 + 1013904223;
        node->numbers.push_back(i);
        node->children[std::string(20 + (random >> 26), 'a' + i)] = grow(depth - 1, random);
    }
    return node;
}

int main(int argc, char **argv)
{
    std::vector<std::thread> threads(argc > 1 ? std::atoi(argv[1]) : 1);
    for (auto &thread : threads)
        thread = std::thread([rounds = 60 / threads.size()] {
            for (unsigned round = 0, random = 1; round < rounds; round++)
                grow(7, random);
        });
    for (auto &thread : threads)
        thread.join();
}

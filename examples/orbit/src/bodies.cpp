#include "physics.h"

std::vector<Body> known_bodies() {
    return {
        {"Earth", 3.986004e14, 6.371e6},
        {"Moon", 4.9028e12, 1.737e6},
        {"Mars", 4.282837e13, 3.390e6},
    };
}

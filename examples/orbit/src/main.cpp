#include "physics.h"

int main() {
    const double geostationary_distance = 4.2164e7;
    for (const Body& body : known_bodies()) {
        print_report(body, geostationary_distance);
    }
}

// How much of the processor a container or a service may use.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string>

#include "cpu/parallel.h"

namespace rl {

// The number at position `index` of a small text file, or 0.
inline long long number_in_file(const std::string& path, int index) {
  long long numbers[2] = {0, 0};
  if (FILE* file = std::fopen(path.c_str(), "r")) {
    if (std::fscanf(file, "%lld %lld", &numbers[0], &numbers[1]) <= index) numbers[index] = 0;
    std::fclose(file);
  }
  return numbers[index];
}

// The least quota, in cores, of the cgroups that the file `membership` lists and of those above
// them.
inline long long cores_in_quota(const char* membership, const std::string& mount) {
  long long cores = LLONG_MAX;
  const auto obey = [&](long long quota, long long period) {
    if (quota > 0 && period > 0) cores = std::min<long long>(cores, divide_up(quota, period));
  };
  const auto obey_group = [&](const std::string& group) {
    const std::string second = mount + group + "/cpu.max", first = mount + "/cpu" + group;
    obey(number_in_file(second, 0), number_in_file(second, 1));
    obey(number_in_file(first + "/cpu.cfs_quota_us", 0),
         number_in_file(first + "/cpu.cfs_period_us", 0));
  };
  obey_group("");  // in a container, its own group is mounted as the root
  FILE* file = std::fopen(membership, "r");
  if (!file) return cores;
  // A line is NUMBER:CONTROLLERS:PATH, and the second version of cgroups names no controllers.
  for (char line[PATH_MAX]; std::fscanf(file, "%*d:%4095[^\n]", line) == 1;) {
    const char* colon = std::strchr(line, ':');
    if (!colon) continue;
    const std::string controllers = "," + std::string(line, colon - line) + ",";
    if (colon != line && controllers.find(",cpu,") == std::string::npos) continue;
    for (std::string group = colon + 1; group.size() > 1 && group[0] == '/';
         group.erase(group.rfind('/'))) {
      obey_group(group);
    }
  }
  std::fclose(file);
  return cores;
}

}  // namespace rl

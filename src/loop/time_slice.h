#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "src/base/clock.h"

namespace darpc::internal {

// Tells a core when it has run the application's tasks for long enough, and should poll again.
//
// Reading the clock takes a quarter as long as a whole empty call. So each task is timed only until
// many in a row have been quick, and from then on they are timed in groups.
class TimeSlice {
 public:
  static constexpr Duration kLength = std::chrono::microseconds(500);
  static constexpr Duration kQuickTask = std::chrono::microseconds(10);
  static constexpr int kGroupSize = 32;

  // The time that some tasks took together.
  struct Lap {
    Duration time;
    int tasks;
  };

  void Begin(TimePoint now, Duration length = kLength) {
    lap_start_ = now;
    begin_ = now;
    end_ = now + length;
    untimed_ = 0;
  }

  // Counts a task that has run. If this returns true, the caller must call `EndLap`.
  [[nodiscard]] bool CountTask() { return ++untimed_ >= tasks_per_lap_; }

  Lap EndLap(TimePoint now) {
    const Lap lap = {now - std::exchange(lap_start_, now), std::exchange(untimed_, 0)};
    trivial_ = lap.tasks > 1 && lap.time <= lap.tasks * kTrivialTask;
    if (lap.time > lap.tasks * kQuickTask) {
      TimeEachTask();
    } else if (tasks_per_lap_ == 1 && ++quick_tasks_ == kQuickTasksForGroups) {
      tasks_per_lap_ = kGroupSize;
    }
    return lap;
  }

  // Says whether the slice had ended by the last clock read.
  bool over() const { return lap_start_ >= (trivial_ ? begin_ + kLengthForTrivialTasks : end_); }

  // Shortens a slice that began with more than the usual length.
  void Limit(Duration length) { end_ = std::min(end_, begin_ + std::max(length, kLength)); }

  void TimeEachTask() {
    tasks_per_lap_ = 1;
    quick_tasks_ = 0;
  }

 private:
  static constexpr int kQuickTasksForGroups = 64;

  // Queueing such a task for a later slice would cost more than running it.
  static constexpr Duration kTrivialTask = std::chrono::microseconds(1);
  static constexpr Duration kLengthForTrivialTasks = 4 * kLength;

  TimePoint begin_;
  TimePoint lap_start_;
  TimePoint end_;
  bool trivial_ = false;
  int untimed_ = 0;
  int tasks_per_lap_ = 1;
  int quick_tasks_ = 0;
};

// Estimates how long some tasks of one kind will take, from the latest laps of that kind.
class RecentLaps {
 public:
  void Add(TimeSlice::Lap lap) {
    if (sum_.tasks >= kRecentTasks) sum_ = {sum_.time / 2, sum_.tasks / 2};
    sum_ = {sum_.time + lap.time, sum_.tasks + lap.tasks};
  }

  Duration TimeOf(size_t tasks) const {
    return sum_.time * static_cast<int64_t>(tasks) / std::max(sum_.tasks, 1);
  }

 private:
  static constexpr int kRecentTasks = 128;

  TimeSlice::Lap sum_ = {};
};

}  // namespace darpc::internal

// The untyped part of a CompletionStream. Not for applications.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "darpc/internal/operation.h"

namespace darpc::internal {

class CompletionList {
 public:
  class Queue;

  // One future in the stream.
  class Entry : public Watcher {
   public:
    explicit Entry(Handle future) : handle(std::move(future)) {}

    Handle handle;

   protected:
    ~Entry() = default;

   private:
    friend class Queue;

    void OnDone() override;
    void OnNeed(const std::shared_ptr<Loop>& loop) override;
    bool polls() const override { return true; }

    std::shared_ptr<Queue> queue_;
    std::list<std::shared_ptr<Entry>>::iterator place_;
  };

  CompletionList();
  CompletionList(const CompletionList&) = delete;
  CompletionList& operator=(const CompletionList&) = delete;
  ~CompletionList();

  void Add(const std::shared_ptr<Entry>& entry);
  size_t size() const;

  // Returns null if no entry is done in time. Without a timeout, it returns null if the list is
  // empty.
  std::shared_ptr<Entry> Take(std::optional<absl::Duration> timeout);

 private:
  const std::shared_ptr<Queue> queue_;
};

}  // namespace darpc::internal

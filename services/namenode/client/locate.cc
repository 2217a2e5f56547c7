#include "services/namenode/client/locate.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "services/namenode/client/errors.h"
#include "services/namenode/common/messages.h"
#include "services/namenode/common/path.h"

namespace namenode::internal {

// Merges the pages of a Locate. The first page fixes the file's size, so data appended meanwhile is
// left out.
class PageMerger {
 public:
  uint64_t end() const { return end_; }
  bool complete() const { return started_ && end_ == whole_.attributes().size(); }
  LocateReply Take() { return std::move(whole_); }

  bool IsOfAnotherFile(const LocateReply& page) const {
    return started_ && (page.namespace_id() != whole_.namespace_id() ||
                        page.attributes().id() != whole_.attributes().id());
  }

  // Returns false if the page is invalid, or does not advance.
  bool Add(const LocateReply& page) {
    if (!std::exchange(started_, true)) {
      whole_.set_namespace_id(page.namespace_id());
      whole_.set_replicas(page.replicas());
      *whole_.mutable_attributes() = page.attributes();
    }
    for (const Datanode& datanode : page.datanodes()) {
      if (datanodes_.insert(datanode.id()).second) *whole_.add_datanodes() = datanode;
    }
    for (const Block& block : page.blocks()) {
      if (complete()) break;
      if (!ComesNext(block)) return false;
      *whole_.add_blocks() = block;
      end_ += block.length();
    }
    return complete() || !page.blocks().empty();
  }

 private:
  bool ComesNext(const Block& block) const {
    return block.offset() == end_ && block.length() > 0 && block.length() <= kMaxBlockLength &&
           block.length() <= whole_.attributes().size() - end_ &&
           std::ranges::all_of(CopiesOf(block),
                               [this](DatanodeId id) { return datanodes_.contains(Raw(id)); });
  }

  LocateReply whole_;
  absl::flat_hash_set<uint64_t> datanodes_;
  uint64_t end_ = 0;
  bool started_ = false;
};

darpc::Task<LocateReply> LocateAll(std::shared_ptr<ClientImpl> client, std::string path,
                                   uint64_t reader) {
  constexpr int kMaxReplacements = 3;
  if (absl::Status valid = Path::Parse(path).status(); !valid.ok()) co_return valid;
  LocateRequest request;
  request.set_path(path);
  request.set_reader(reader);
  PageMerger merger;
  for (int replacements = 0; !merger.complete();) {
    request.set_offset(merger.end());
    const absl::StatusOr<LocateReply> page =
        co_await client->namenode().Locate(request, client->call_options());
    if (!page.ok()) co_return FailedTo("read", path, page.status());
    if (merger.IsOfAnotherFile(*page)) {
      if (++replacements > kMaxReplacements) {
        co_return FailedTo("read", path, absl::AbortedError("it keeps being replaced"));
      }
      merger = PageMerger();
    } else if (!merger.Add(*page)) {
      co_return FailedTo("read", path,
                         absl::InternalError("the NameNode sent blocks that do not make a file"));
    }
  }
  co_return merger.Take();
}

}  // namespace namenode::internal

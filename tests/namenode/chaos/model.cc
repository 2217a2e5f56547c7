#include "tests/namenode/chaos/model.h"

#include <algorithm>
#include <functional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace namenode::chaos {
namespace {

using Versions = std::vector<uint64_t>;

std::string PathOf(int writer, Kind kind) {
  constexpr std::array kNames = {"replaced", "log", "names"};
  return absl::StrCat("/", writer, "/", kNames[static_cast<size_t>(kind)]);
}

// A replaced file repeats its version, over several chunks.
std::string ContentsOf(Kind kind, uint64_t version) {
  std::string contents;
  for (size_t i = 0; i < (kind == Kind::kLog ? 1 : 2000); ++i)
    absl::StrAppend(&contents, version, " ");
  return contents;
}

absl::Status WriteFile(const Client& client, const std::string& path, WriteMode mode,
                       const std::string& contents) {
  absl::StatusOr<FileWriter> writer = client.OpenWriter(path, {.mode = mode}).Get();
  if (!writer.ok()) return writer.status();
  const absl::Status written = writer->Write(contents).Get();
  return written.ok() ? writer->Close().Get().status() : written;
}

// Returns the file's contents, or the directory's names, with a space after each.
absl::StatusOr<std::string> Fetch(const Client& client, const std::string& path, Kind kind) {
  std::string text;
  if (kind == Kind::kName) {
    const absl::StatusOr<ListReply> names = client.List(path).Get();
    if (!names.ok()) return names.status();
    for (const Entry& entry : names->entries()) text += entry.name() + " ";
    return text;
  }
  absl::StatusOr<FileReader> reader = client.OpenReader(path).Get();
  if (!reader.ok()) return reader.status();
  for (;;) {
    const absl::StatusOr<darpc::Buffer> piece = reader->Next().Get();
    if (!piece.ok()) return piece.status();
    if (piece->empty()) return text;
    text += piece->text();
  }
}

absl::Status Apply(const Client& client, const std::string& path, Kind kind, uint64_t version) {
  if (kind != Kind::kName) {
    return WriteFile(client, path, kind == Kind::kLog ? WRITE_MODE_APPEND : WRITE_MODE_REPLACE,
                     ContentsOf(kind, version));
  }
  const absl::StatusOr<std::string> name = Fetch(client, path, kind);
  if (!name.ok()) return name.status();
  return client
      .Rename(path + "/" + name->substr(0, name->find(' ')), absl::StrCat(path, "/", version))
      .Get();
}

// A word that is no number counts as a version that nobody has written.
Versions Parse(const std::string& text) {
  Versions versions;
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &versions.emplace_back())) versions.back() = UINT64_MAX;
  }
  return versions;
}

bool IsWellFormed(Kind kind, const std::string& text, const Versions& versions) {
  if (versions.empty()) return false;
  if (kind == Kind::kName) return versions.size() == 1;
  if (kind == Kind::kReplaced) return text == ContentsOf(kind, versions.back());
  return std::ranges::adjacent_find(versions, std::greater_equal()) == versions.end();
}

// A takeover ends the NameNode's promise to keep a replaced file for its readers.
bool IsLoss(Kind kind, const absl::Status& error) {
  const bool was_replaced =
      kind == Kind::kReplaced && error.message().find("after it was opened") != std::string::npos;
  return absl::IsDataLoss(error) || (absl::IsNotFound(error) && !was_replaced);
}

}  // namespace

absl::Status Model::Prepare(const Client& client) {
  absl::Status status;
  for (int writer = 0; writer < kWriters; ++writer) {
    status.Update(client.MkdirWithParents(PathOf(writer, Kind::kName)).Get().status());
    status.Update(client.Touch(PathOf(writer, Kind::kName) + "/0").Get().status());
    for (const Kind kind : {Kind::kReplaced, Kind::kLog})
      status.Update(
          WriteFile(client, PathOf(writer, kind), WRITE_MODE_REPLACE, ContentsOf(kind, 0)));
  }
  return status;
}

bool Model::Write(const Client& client, int writer, Kind kind) {
  std::unique_lock lock(mutex_);
  Object& object = ObjectOf(writer, kind);
  const uint64_t version = ++object.attempted;
  lock.unlock();
  if (!Apply(client, PathOf(writer, kind), kind, version).ok()) return false;
  lock.lock();
  object.seen = std::max(object.seen, version);
  if (kind == Kind::kLog) object.certain.insert(version);
  ++acknowledged_writes_;
  return true;
}

bool Model::Read(const Client& client, int writer, Kind kind) {
  std::unique_lock lock(mutex_);
  Object& object = ObjectOf(writer, kind);
  const Object before = object;
  lock.unlock();
  const absl::StatusOr<std::string> text = Fetch(client, PathOf(writer, kind), kind);
  const Versions versions = Parse(text.value_or(""));
  lock.lock();
  if (!text.ok()) {
    if (IsLoss(kind, text.status())) Violate(writer, kind, "lost: " + text.status().ToString());
    return false;
  }
  if (!IsWellFormed(kind, *text, versions) || versions.back() > object.attempted) {
    Violate(writer, kind, "corrupt, or applied twice: " + text->substr(0, 2000));
  } else if (versions.back() < before.seen) {
    Violate(writer, kind, absl::StrCat("stale: version ", versions.back(), " after ", before.seen));
  } else if (!std::ranges::includes(versions, before.certain)) {
    Violate(writer, kind, "lost: a record is missing");
  } else {
    object.seen = std::max(object.seen, versions.back());
    if (kind == Kind::kLog) object.certain.insert(versions.begin(), versions.end());
  }
  return true;
}

void Model::Violate(int writer, Kind kind, const std::string& what) {
  violations_.push_back(PathOf(writer, kind) + " is " + what);
}

std::vector<std::string> Model::violations() {
  const std::lock_guard lock(mutex_);
  return violations_;
}

}  // namespace namenode::chaos

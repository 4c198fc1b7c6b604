// The caller of a loop always works on it, and idle workers join in if they arrive in time. So a
// loop never waits for a thread to start or wake, and finishes even if none can be created.
#include "base/parallel.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/clock.h"
#include "base/cpu_count.h"
#include "base/float_mode.h"

namespace opbridge {
namespace {

constexpr int kMaxThreads = 256;
constexpr double kNanosecondsPerThread = 15e3;  // less work than this does not repay a wake-up
constexpr double kNanosecondsIfAwake = 4e3;     // the same, for a worker that is still spinning
constexpr double kNanosecondsPerPiece = 3e3;    // the least that a thread claims at a time
constexpr int kShareOfRest = 3;                 // beyond that, it claims a third of what is left
constexpr int64_t kSpinNanoseconds = 200e3;     // longer than another thread's last piece takes
constexpr int64_t kGapNanoseconds = 50e3;       // a shorter gap holds no sizeable stock op
constexpr int64_t kCrowdNanoseconds = 10e6;     // how long concurrent callers are remembered

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

void Sleep(std::atomic<int>* word, int while_value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, while_value, nullptr, nullptr, 0);
}

void Wake(std::atomic<int>* word, int sleepers) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, sleepers, nullptr, nullptr, 0);
}

// Polls for a short while, and says whether the condition came true.
template <class Condition>
bool Spin(const Condition& condition) {
  if (condition()) return true;
  for (const int64_t deadline = Now() + kSpinNanoseconds; Now() < deadline; Pause()) {
    if (condition()) return true;
  }
  return false;
}

// Linux often wakes a worker on its caller's core, and leaves both there to take turns. This moves
// the thread to any other core that it may use.
void LeaveCore(int core) {
  cpu_set_t allowed;
  if (core < 0 || core != sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

// A run of a loop's items, on a cache line of its own.
struct alignas(64) Part {
  std::atomic<int64_t> claimed;
  int64_t end;
};

// A loop in progress. It lives on its caller's stack.
struct Job {
  static constexpr int kCallerSleeps = 1 << 30;

  const void* body;
  Parallel::Call call;
  int64_t count, grain;
  int threads;
  uint64_t float_mode;  // the caller's, so that a result does not depend on its thread
  Part* parts;          // one for each thread
  std::atomic<bool> all_claimed{false};
  std::atomic<int> helpers{0};  // workers inside, plus kCallerSleeps
  int joined = 1;               // guarded by the pool's mutex, like next
  Job* next = nullptr;

  void Divide() {
    for (int i = 0; i < threads; ++i) {
      const int64_t begin = i == 0 ? 0 : parts[i - 1].end;
      parts[i].claimed.store(begin, std::memory_order_relaxed);
      parts[i].end = begin + (count - begin) / (threads - i);
    }
  }

  // A thread starts on a part of its own, so that the items that it has prefetched are the ones
  // that it gets next. Then it helps with the others. Pieces shrink as a part runs out, which lets
  // the threads finish together.
  void Work(int thread) {
    for (int i = 0; i < threads && !all_claimed.load(std::memory_order_relaxed); ++i) {
      Part& part = parts[(thread + i) % threads];
      int64_t begin = part.claimed.load(std::memory_order_relaxed);
      while (begin < part.end) {
        const int64_t left = part.end - begin, share = left / kShareOfRest;
        const int64_t size = share > grain ? share : grain < left ? grain : left;
        if (part.claimed.compare_exchange_weak(begin, begin + size, std::memory_order_relaxed)) {
          call(body, begin, begin + size, thread);
          begin = part.claimed.load(std::memory_order_relaxed);
        }
      }
    }
    all_claimed.store(true, std::memory_order_relaxed);
  }

  void Leave() {
    // The job may be gone right after the decrement. Waking a stale address is harmless.
    if (helpers.fetch_sub(1) == kCallerSleeps + 1) Wake(&helpers, 1);
  }

  void AwaitHelpers() {
    if (Spin([&] { return helpers.load() == 0; })) return;
    helpers.fetch_add(kCallerSleeps);
    for (int seen; (seen = helpers.load()) != kCallerSleeps;) Sleep(&helpers, seen);
  }
};

class Pool {
 public:
  void set_limit(int threads) { limit_.store(threads < 0 ? 0 : threads); }

  int limit() {
    int threads = limit_.load(std::memory_order_relaxed);
    if (threads == 0 && (threads = automatic_.load(std::memory_order_relaxed)) == 0) {
      automatic_.store(threads = AvailableThreads(), std::memory_order_relaxed);
    }
    return threads < kMaxThreads ? threads : kMaxThreads;
  }

  int spinning() const { return spinning_.load(std::memory_order_relaxed); }

  void Run(Job& job, int64_t step) {
    const int64_t start = Now();
    const int callers = callers_.fetch_add(1) + 1;
    const bool same_request = step_.exchange(step, std::memory_order_relaxed) == step && step != 0;
    const int share = limit() / Crowd(same_request ? 1 : callers, start);
    if (share < job.threads) job.threads = share;
    if (job.threads > 1) {
      in_a_row_.store(start - last_end_.load(std::memory_order_relaxed) < kGapNanoseconds,
                      std::memory_order_relaxed);
      job.Divide();
      Post(job);
      job.Work(0);
      Withdraw(job);
      job.AwaitHelpers();
      last_end_.store(Now(), std::memory_order_relaxed);
    } else {
      job.call(job.body, 0, job.count, 0);
    }
    callers_.fetch_sub(1);
  }

 private:
  // Returns the most callers that were in Run at once, over about the last kCrowdNanoseconds. The
  // threads are divided by that and not by the current count: in a busy service, a core that is not
  // in one of our loops is still working on a request, and a worker would only slow that down.
  // Callers may race here; the answer is an estimate either way.
  int Crowd(int callers, int64_t now) {
    const int crowd = crowd_.load(std::memory_order_relaxed);
    if (callers < crowd && now < crowd_expires_.load(std::memory_order_relaxed)) return crowd;
    crowd_.store(callers, std::memory_order_relaxed);
    crowd_expires_.store(now + kCrowdNanoseconds, std::memory_order_relaxed);
    return callers;
  }

  void Post(Job& job) {
    pthread_mutex_lock(&mutex_);
    job.next = jobs_;
    jobs_ = &job;
    int wanted = 0;
    for (const Job* open = jobs_; open; open = open->next) wanted += open->threads - 1;
    while (workers_ < wanted && workers_ < limit() - 1 && StartWorker()) ++workers_;
    core_.store(sched_getcpu(), std::memory_order_relaxed);
    const int to_wake = job.threads - 1 - spinning_.load();
    pthread_mutex_unlock(&mutex_);
    posts_.fetch_add(1);
    if (to_wake > 0) Wake(&posts_, to_wake);
  }

  void Withdraw(Job& job) {
    pthread_mutex_lock(&mutex_);
    Job** link = &jobs_;
    while (*link != &job) link = &(*link)->next;
    *link = job.next;
    pthread_mutex_unlock(&mutex_);
  }

  bool StartWorker() {
    pthread_t thread;
    const auto serve = [](void* pool) -> void* {
      prctl(PR_SET_NAME, "opbridge");
      static_cast<Pool*>(pool)->Serve();
      return nullptr;
    };
    return pthread_create(&thread, nullptr, serve, this) == 0;
  }

  // Works on a job that has room for another thread, and says whether there was one.
  bool Help() {
    pthread_mutex_lock(&mutex_);
    Job* job = jobs_;
    while (job && (job->joined == job->threads || job->all_claimed.load())) {
      job = job->next;
    }
    const int thread = job ? job->joined++ : 0;
    if (job) job->helpers.fetch_add(1);
    pthread_mutex_unlock(&mutex_);
    if (!job) return false;

    SetFloatMode(job->float_mode);
    job->Work(thread);
    job->Leave();
    return true;
  }

  void Serve() {
    // A worker spins for the next job only if it has just helped with one, and jobs are coming in
    // quick succession. An isolated job is usually followed by a stock op, and a spinning worker
    // would keep TensorFlow's threads off its core.
    for (bool helped = false;;) {
      const int seen = posts_.load();
      LeaveCore(core_.load(std::memory_order_relaxed));
      if (Help()) {
        helped = true;
        continue;
      }
      if (helped && in_a_row_.load(std::memory_order_relaxed)) {
        spinning_.fetch_add(1);
        Spin([&] { return posts_.load() != seen; });
        spinning_.fetch_sub(1);
      }
      helped = false;
      if (posts_.load() == seen) Sleep(&posts_, seen);
    }
  }

  std::atomic<int> limit_{0}, automatic_{0};
  std::atomic<int> callers_{0}, crowd_{0};
  std::atomic<int64_t> crowd_expires_{0};
  std::atomic<int64_t> step_{0};  // the step of the latest loop
  std::atomic<int> core_{-1};     // the core of the latest job's caller
  std::atomic<int64_t> last_end_{0};
  std::atomic<bool> in_a_row_{false};  // whether the latest job closely followed another
  std::atomic<int> spinning_{0};       // workers that will see a post without being woken
  std::atomic<int> posts_{0};          // changes with every job; workers sleep on it
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  Job* jobs_ = nullptr;
  int workers_ = 0;
};

Pool pool;  // initialised at compile time and never destroyed, so workers may outlive main

}  // namespace

void SetThreads(int threads) { pool.set_limit(threads); }

Parallel::Parallel(int64_t count, double nanoseconds, int64_t step) : count_(count), step_(step) {
  const double total = static_cast<double>(count) * nanoseconds;
  if (!(total >= 2 * kNanosecondsIfAwake)) return;
  const double worth = std::max(total / kNanosecondsPerThread,
                                std::min(total / kNanosecondsIfAwake, 1.0 + pool.spinning()));
  if (!(worth >= 2)) return;
  threads_ = pool.limit();
  if (worth < threads_) threads_ = static_cast<int>(worth);
  if (count < threads_) threads_ = static_cast<int>(count);
  grain_ = static_cast<int64_t>(kNanosecondsPerPiece / nanoseconds) + 1;
}

void Parallel::Run(const void* body, Call call) const {
  if (count_ <= 0) return;
  if (threads_ == 1) return call(body, 0, count_, 0);
  Part parts[kMaxThreads];
  Job job{body, call, count_, grain_, threads_, FloatMode(), parts};
  pool.Run(job, step_);
}

}  // namespace opbridge

"""Running queued jobs: in a thread of the application, or in a process of their own."""

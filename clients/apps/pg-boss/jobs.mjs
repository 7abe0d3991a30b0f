// Migrates, and has workers do jobs in a shared queue and in one with a partition of its own.
import { PgBoss } from 'pg-boss'

const boss = new PgBoss({ connectionString: process.env.DATABASE_URL })
boss.on('error', error => console.log('error:', error.message))
await boss.start()
await boss.createQueue('failed')
await boss.createQueue('mail', { retryLimit: 1, retryDelay: 0, deadLetter: 'failed' })
await boss.createQueue('report', { partition: true, policy: 'short' })

await boss.insert('mail', Array.from({ length: 12 }, (_, n) => ({ data: { n }, priority: n % 3 })))
console.log('second of a short queue:', await boss.send('report', { n: 1 }) !== null, await boss.send('report', { n: 2 }))
const later = await boss.sendAfter('mail', { n: 99 }, {}, 3600)
await boss.cancel('mail', later)
await boss.schedule('mail', '0 3 1 1 *', { n: 100 })
console.log('schedules:', (await boss.getSchedules()).map(schedule => schedule.cron))

const done = []
const all = Promise.withResolvers()
const note = what => done.push(what) === 13 && all.resolve()
const polling = { pollingIntervalSeconds: 0.5 }
await boss.work('mail', { ...polling, localConcurrency: 4 }, async ([job]) => {
  if (job.data.n === 7) throw new Error('no such address')
  note(`mail ${job.data.n}`)
  return { sent: true }
})
await boss.work('report', polling, async ([job]) => note(`report ${job.data.n}`))
await boss.work('failed', polling, async ([job]) => note(`failed ${job.data.n}`))
const patience = setTimeout(() => all.reject(new Error(`only these were done: ${done}`)), 60_000)
await all.promise
clearTimeout(patience)
console.log(done.sort().join(', '))
for (const queue of ['mail', 'report', 'failed']) await boss.offWork(queue, { wait: true })

await boss.supervise()
const { rows } = await boss.getDb().executeSql('SELECT name, state, count(*), max(retry_count) FROM pgboss.job GROUP BY 1, 2 ORDER BY 1, 2')
console.log(rows)
await boss.deleteQueue('report')
console.log('queues:', (await boss.getQueues()).map(queue => queue.name).sort())
await boss.stop()
